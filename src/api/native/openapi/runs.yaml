tag: {name: Runs, description: Calls of one function in a fresh sandbox; flows of them; history.}
paths:
  /v1/runs:
    post:
      operationId: createRun
      summary: Run code
      description: >-
        Closing the connection kills the run, unless it is asynchronous or has an Idempotency-Key.
      parameters: &idempotent
        header Idempotency-Key?: !IdempotencyKey
      requestBody: !RunRequest
      responses:
        200:
          description: It has ended, whatever the code did.
          headers: &replayed
            Idempotent-Replayed:
              description: This is the reply to an earlier request with the same key.
              schema: {const: "true"}
          content:
            application/json:
              schema: !RunResult
        202:
          description: It is asynchronous, and has been accepted.
          headers: *replayed
          content:
            application/json:
              schema: !Run
        refusals: [400, 403, 404, 409, 413, 429, 503, 507]
    get:
      operationId: listRuns
      summary: List runs, newest first
      parameters:
        query status?: !RunStatus
        query error_kind?: !string
        query language?: !Language
        query execution_id?: !string
        query node_id?: !string
        query since?: !time Against `created_at`.
        query until?: !time
        query limit?: !PageLimit
        query cursor?: !Cursor
      responses:
        200: !RunPage A page, which has queued and running ones too.
        refusals: [400]
  /v1/runs/{run_id}:
    get:
      operationId: getRun
      summary: Get a run's record
      responses:
        200: !Run The record, with secrets masked. That of a running one has its console so far.
        refusals: [404]
  /v1/runs/{run_id}/events:
    get:
      operationId: followRun
      summary: Follow a run's console
      responses:
        200:
          description: >-
            What has been printed and what is to come, and last `result` or `error`. A run that
            has ended gives only `result`.
          content:
            text/event-stream:
              x-events:
                stdout: !Text
                stderr: !Text
                result: !Run
                error: !Refusal
        refusals: [404]
  /v1/runs/{run_id}/cancel:
    post:
      operationId: cancelRun
      summary: Kill a run
      responses:
        200: !Run Its record. A run that had ended stays as it is.
        refusals: [404]
  /v1/flows:
    post:
      operationId: createFlow
      summary: Run a flow
      description: >-
        Each node starts once the nodes that its sources name have succeeded. Closing the
        connection stops the flow, unless it has an Idempotency-Key.
      parameters: *idempotent
      requestBody: !FlowRequest
      responses:
        200:
          description: Every node has ended or was skipped.
          headers: *replayed
          content:
            application/json:
              schema: !FlowResult
        refusals: [400, 403, 409, 413, 503, 507]
  /v1/flows/{execution_id}:
    get:
      operationId: getFlow
      summary: See how far a flow has come
      responses:
        200: !Flow Its graph, with each node's state.
        refusals: [400, 404]

components:
  parameters:
    run_id: {name: run_id, in: path, required: true, schema: {type: string}}
  schemas:
    IdempotencyKey:
      type: string
      maxLength: 255
      description: >-
        The request runs once however often it is sent in 24 hours; a repeat waits for it, or
        gets its reply. The key with another body is 409, as is one whose reply was never stored.
    RunRequest:
      additionalProperties: false
      members:
        <<: &job
          language: !Language
          code: !string Python defines `run(inputs)`, and JavaScript `main`.
          inputs?: !object Values by name.
          input_fields?: !list/InputField With these, every input must be declared.
          output_fields?: !list/OutputField With these, the result must have exactly them.
          timeout_seconds?: !number Wall time, without the wait in the queue. By default 30.
          fail_on_stderr?: !boolean Fail a run that would succeed but wrote to stderr.
          network?: !Network By default `none`.
          cloud?: !CloudName By default the project's choice.
          secrets?: !list/string Names of secrets to get as environment variables.
        execution_id?: !Identifier The execution that sources are read from.
        node_id?: !Identifier Stores the outputs in the execution, as the node `code-ID`.
        async?: !boolean Answer 202 at once.
    FieldType:
      type: string
      enum: [string, number, integer, boolean, array, object, date, binary, file]
      description: A `date` is ISO 8601 text, `binary` is base64, and a `file` is a reference.
    InputField:
      additionalProperties: false
      members:
        name: !string
        type: !FieldType
        default?: !any For a value that is missing or null. Null makes the field optional.
        source?: !string A reference such as `code-1.rows[0]`, or text with `{{references}}`.
    OutputField:
      additionalProperties: false
      members:
        name: !string
        type: !FieldType

    RunResult:
      description: It has `outputs` and `files` if it is `ok`, and otherwise `error`.
      members: &result
        id: !string
        status: {type: string, enum: [ok, error]}
        <<: &outcome
          outputs?: !object Values by name.
          files?: !list/RunFile What else the code left in its working directory.
          error?: !RunError
          network?: !RunNetwork
        stdout: !string Cut at 30,000 characters.
        stderr: !string
        truncated: !boolean Whether either stream was cut.
        usage: !RunUsage
    RunError:
      members:
        kind: !RunErrorKind
        message: !string
        line?: !integer The innermost line of the code itself.
        traceback?: !string
        fields?: !list/FieldProblem
    RunErrorKind:
      description: A run that Sandlot could not carry out is recorded with the refusal's kind.
      anyOf:
        - type: string
          enum: [invalid_input, syntax, exception, invalid_output, stderr, timeout, memory,
            process_limit, disk, crash, cancelled, interrupted]
        - !RefusalKind
    FieldProblem:
      members:
        name: !string
        message: !string
    RunUsage:
      members:
        wall_ms: !number
        cpu_ms: !number Of all its processes.
        peak_memory_bytes: !integer The peak resident size of its largest process.
    RunNetwork:
      description: Of a run that had the network.
      members:
        requests: !integer
        bytes: !integer
        refusals: !list/string Why the proxy refused requests.

    RunStatus: {type: string, enum: [queued, running, ok, error]}
    RunSummary:
      members: &summary
        id: !string
        status: !RunStatus
        language: !Language
        created_at: !time
        finished_at?: !time
        usage?: !RunUsage
        error_kind?: !RunErrorKind
        execution_id?: !string
        node_id?: !string
        attempt?: !integer Of a flow's node, from the second on.
        cloud?: {const: aws}
        via?: !string The door, which is `fastgpt`, `dify` or `lambda:FUNCTION`.
    RunPage:
      members:
        runs: !list/RunSummary
        next_cursor: !NextCursor
    Run:
      members:
        <<: [*summary, *outcome]
        stdout?: !string
        stderr?: !string
        truncated?: !boolean
        code?: !string
        inputs?: !object With sources and defaults resolved.
        request?: !RunOptions With `language`, `code` and `inputs`, this runs it again.
        omitted?: !list/string Which of `code`, `inputs` and `outputs` were not kept.
    RunOptions:
      members:
        input_fields?: !list/InputField With no sources, and no defaults but null.
        output_fields?: !list/OutputField
        timeout_seconds?: !number If the request had one.
        fail_on_stderr: !boolean
        network: !Network
        secrets: !list/string

    FlowRequest:
      additionalProperties: false
      members:
        nodes: !list/NodeRequest Up to 500.
        inputs?: !object Stored as the node `inputs`.
        execution_id?: !Identifier By default a new one.
    NodeRequest:
      additionalProperties: false
      members:
        id: !Identifier Other nodes' sources name it as `code-ID`.
        <<: *job
        retries?: {type: integer, minimum: 0, maximum: 10}
        retry_delay_seconds?: {type: number, minimum: 0, maximum: 60}
    FlowResult:
      members:
        execution_id: !string
        status: {type: string, enum: [ok, error]}
        nodes:
          type: object
          additionalProperties:
            oneOf:
              - !NodeResult
              - !SkippedNode
    NodeResult:
      description: The reply of its last run.
      members:
        <<: *result
        attempts: !integer
    SkippedNode:
      members:
        status: {const: skipped}
        failed_dependency: !string
        attempts: {const: 0}
    Flow:
      members:
        execution_id: !string
        status: {type: string, enum: [running, ok, error]}
        nodes: !list/FlowNode
    FlowNode:
      members:
        id: !string
        language: !Language
        depends_on: !list/string
        status: {type: string, enum: [waiting, queued, running, ok, error, skipped]}
        attempts: !integer
        run_id?: !string Of its last run.
