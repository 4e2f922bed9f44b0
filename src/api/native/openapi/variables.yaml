tag: {name: Variables, description: The values that runs of one execution pass to each other.}
paths:
  /v1/executions/{execution_id}:
    get:
      operationId: getExecution
      summary: Get all of an execution's values
      responses:
        200: !Execution Up to four times `limits.result_mib`.
        refusals: [400, 404, 413]
    delete:
      operationId: deleteExecution
      summary: Delete an execution's values
      responses:
        200: !Deleted The files that they referred to stay.
        refusals: [400, 404]
  /v1/executions/{execution_id}/variables/{reference}:
    get:
      operationId: getVariable
      summary: Get the value at a reference
      responses:
        200: !any The value.
        refusals: [400, 404]
    put:
      operationId: putVariables
      summary: Store a node's fields
      description: The reference must be a node's name.
      requestBody: !object Fields by name, in place of all earlier ones.
      responses:
        200: !StoredNode They are on disk.
        refusals: [400, 413, 507]

components:
  parameters:
    execution_id:
      name: execution_id
      in: path
      required: true
      schema: !string Up to 200 bytes of letters, digits and `-_:.@`.
    reference:
      name: reference
      in: path
      required: true
      schema: !string A node, such as `code-1`, or a part of one, such as `code-1.rows[0]`.
  schemas:
    Execution:
      members:
        id: !string
        variables: !map/object The fields of each node.
    StoredNode:
      members:
        execution_id: !string
        node: !string
