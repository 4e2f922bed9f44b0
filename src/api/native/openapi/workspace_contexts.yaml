tag: {name: Contexts, description: Interpreters in a workspace that keep their variables.}
paths:
  /v1/workspaces/{workspace_id}/contexts:
    get:
      operationId: listContexts
      summary: List a workspace's contexts
      responses:
        200: !ContextList There is one for each language, chat and name.
        refusals: &usual [400, 403, 404, 409, 429, 502, 503]
  /v1/workspaces/{workspace_id}/contexts/{language}:
    post:
      operationId: runCell
      summary: Run a cell
      description: The first one starts the context. Closing the connection interrupts the cell.
      requestBody: !CellRequest
      responses:
        200: !Cell It has ended, whatever the code did.
        refusals: [400, 403, 404, 409, 413, 429, 502, 503]
    delete:
      operationId: deleteContext
      summary: End a context, with any cell that is running
      parameters:
        query chat?: !string
        query name?: !string
      responses:
        200: !Deleted Its variables are gone.
        refusals: *usual

components:
  parameters:
    language:
      name: language
      in: path
      required: true
      schema: !Language
  schemas:
    ContextList:
      members:
        contexts: !list/Context
    Context:
      members:
        language: !Language
        name: !string
        chat: !maybe/string
        cells: !integer
        busy: !boolean
    CellRequest:
      additionalProperties: false
      members:
        code: !string Up to 4 MiB.
        chat?: !Chat
        name?: !string The context's. By default `default`.
        timeout_seconds?: !number By default 600.
        reset?: !boolean Start a new context first.
    Cell:
      members:
        status: {type: string, enum: [ok, error]}
        results: !list/CellResult
        error?: !CellError
        stdout: !string Cut and logged as a command's is.
        stderr: !string
        stdout_bytes: !integer
        stderr_bytes: !integer
        stdout_file?: !string
        stderr_file?: !string
        truncated: !boolean
        wall_ms: !number
        context:
          members:
            cells: !integer How many it has run.
            lost: !boolean It ended with this cell.
            restarted?: !string Why this cell had to start a new one.
    CellError:
      members:
        kind: {type: string, enum: [syntax, exception, timeout, memory, crash, killed]}
        message: !string
        line?: !integer The cell's own.
        traceback?: !string
    CellResult:
      oneOf:
        - !TextResult
        - !TableResult
        - !ImageResult
    TextResult:
      description: The last expression.
      members:
        type: {const: text}
        text: !string
        json?: !any The value, if it is short and JSON can hold it.
    TableResult:
      description: A pandas DataFrame or Series.
      members:
        type: {const: table}
        text: !string
        columns: !list/any
        index: !list/any
        rows: !list/list/any Up to 1,000 rows, 200 columns and 20,000 fields.
        total_rows: !integer
        total_columns: !integer
    ImageResult:
      description: A matplotlib figure or a Pillow image.
      members:
        type: {const: image}
        mime_type: {const: image/png}
        data: {type: string, contentEncoding: base64}
