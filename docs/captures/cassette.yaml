interactions:
- request:
    body: '{}'
    headers:
      authorization:
      - Bearer not-a-real-key
    method: POST
    uri: http://localhost:8000/v1/responses
  response:
    body:
      string: 'data: {"type":"response.created","response":{"id":"resp_1","status":"in_progress","output":[],"created_at":1,"model":"m"},"sequence_number":0}


        data: {"type":"response.output_item.added","output_index":0,"item":{"type":"message","id":"msg_1","role":"assistant","status":"in_progress","content":[]},"sequence_number":1}


        data: {"type":"response.content_part.added","item_id":"msg_1","output_index":0,"content_index":0,"part":{"type":"output_text","text":"","annotations":[]},"sequence_number":2}


        data: {"type":"response.output_text.delta","item_id":"msg_1","output_index":0,"content_index":0,"delta":"Hello,
        ","sequence_number":3}


        data: {"type":"response.output_text.delta","item_id":"msg_1","output_index":0,"content_index":0,"delta":"world!","sequence_number":4}


        data: {"type":"response.output_text.done","item_id":"msg_1","output_index":0,"content_index":0,"text":"Hello,
        world!","sequence_number":5}


        data: {"type":"response.content_part.done","item_id":"msg_1","output_index":0,"content_index":0,"part":{"type":"output_text","text":"Hello,
        world!","annotations":[]},"sequence_number":6}


        data: {"type":"response.output_item.done","output_index":0,"item":{"type":"message","id":"msg_1","role":"assistant","status":"completed","content":[{"type":"output_text","text":"Hello,
        world!","annotations":[]}]},"sequence_number":7}


        data: {"type":"response.completed","response":{"id":"resp_1","status":"completed","output":[{"type":"message","id":"msg_1","role":"assistant","status":"completed","content":[{"type":"output_text","text":"Hello,
        world!","annotations":[]}]}],"created_at":1,"model":"m"},"sequence_number":8}


        '
    headers:
      content-type:
      - text/event-stream
    status:
      code: 200
      message: OK
- request:
    body: '{}'
    headers:
      authorization:
      - Bearer not-a-real-key
    method: POST
    uri: http://localhost:8000/v1/embeddings
  response:
    body:
      string: '{"data":[]}'
    headers:
      content-type:
      - application/json
    status:
      code: 200
      message: OK
- request:
    body: '{}'
    headers:
      authorization:
      - Bearer not-a-real-key
    method: POST
    uri: http://localhost:8000/v1/responses
  response:
    body:
      string: 'data: {"type":"response.created","response":{"id":"resp_2","status":"in_progress","output":[],"created_at":1,"model":"m"},"sequence_number":0}


        data: {"type":"response.output_item.added","output_index":0,"item":{"type":"message","id":"msg_1","role":"assistant","status":"in_progress","content":[]},"sequence_number":1}


        data: {"type":"response.content_part.added","item_id":"msg_1","output_index":0,"content_index":0,"part":{"type":"output_text","text":"","annotations":[]},"sequence_number":2}


        data: {"type":"response.output_text.delta","item_id":"msg_1","output_index":0,"content_index":0,"delta":"Good","sequence_number":3}


        '
    headers:
      content-type:
      - text/event-stream
    status:
      code: 200
      message: OK
version: 1
