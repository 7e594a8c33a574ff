openapi: 3.0.3
info: {title: Café shop, version: "2"}
servers:
  - url: https://{region}.shop.example/v1/
    variables: {region: {default: eu}}
security:
  - token: []
paths:
  /orders:
    get:
      operationId: orders.list
      tags: [orders]
      parameters:
        - {name: "page[size]", in: query, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
        - {name: state, in: query, schema: {type: array, maxItems: 2, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: made, in: query, style: deepObject, schema: {type: object, properties: {in: {type: string}}}}
        - {name: X-Shop, in: header, schema: {type: string}}
        - {name: theme, in: cookie, schema: {type: string}}
    post:
      operationId: orders.create
      summary: Place an order.
      tags: [orders]
      parameters:
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Order"}
  /orders/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    patch:
      operationId: изменить
      requestBody:
        content:
          application/merge-patch+json:
            schema: {$ref: "#/components/schemas/Part"}
    delete:
      operationId: orders.cancel
      security:
        - key: []
  /orders/{id}/notes:
    post:
      operationId: notes.add
      security:
        - login: []
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {id: {type: string, pattern: "("}}}
  /pictures:
    post:
      operationId: pictures.upload
      requestBody:
        content: {image/png: {}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    key: {type: apiKey, in: query, name: api_key}
    login: {type: http, scheme: basic}
  parameters:
    id: {name: id, in: path, required: true, description: The number that is printed on the order's receipt., schema: {type: integer}}
  schemas:
    Order:
      type: object
      required: [number, total]
      properties:
        number: {type: integer, readOnly: true}
        total: {type: string, pattern: "^(?![.]?$)[0-9]*[.]?[0-9]*$", example: "1.50"}
        due-on: {type: string, nullable: true}
        part: {$ref: "#/components/schemas/Part"}
    Part:
      type: object
      additionalProperties: true
      properties:
        size: {type: string, enum: ["007", "1e3", "no", "null"]}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
