tag: {name: Commands, description: Programs and terminals in a workspace. Each call wakes it.}
paths:
  /v1/workspaces/{workspace_id}/exec:
    post:
      operationId: execCommand
      summary: Run a command
      description: Closing the connection kills it, unless it is in the background.
      requestBody: !CommandRequest
      responses:
        200:
          description: Its record, whatever it did; with `stream`, events.
          content:
            application/json:
              schema: !Command
            text/event-stream: &events
              x-events:
                start: !CommandStart
                stdout: !Text
                stderr: !Text
                result: !Command
                error: !Refusal
        refusals: [400, 403, 404, 409, 413, 429, 502, 503]
  /v1/workspaces/{workspace_id}/commands:
    get:
      operationId: listCommands
      summary: List commands
      responses:
        200: !CommandList Those with processes, and the last 100 since the workspace started.
        refusals: &usual [400, 403, 404, 409, 429, 502, 503]
  /v1/workspaces/{workspace_id}/commands/{command_id}:
    get:
      operationId: getCommand
      summary: Get a command's record
      responses:
        200: !Command The record, with the output so far.
        refusals: *usual
  /v1/workspaces/{workspace_id}/commands/{command_id}/events:
    get:
      operationId: followCommand
      summary: Follow a command's output
      responses:
        200:
          description: After `start`, the output so far and to come; last `result` or `error`.
          content:
            text/event-stream: *events
        refusals: *usual
  /v1/workspaces/{workspace_id}/commands/{command_id}/stdout:
    get:
      operationId: downloadCommandStdout
      summary: Download the first 64 MiB of a command's stdout
      <<: &log
        parameters:
          header Range?: !Range
        responses:
          200: {$ref: "#/components/responses/Download"}
          206: {$ref: "#/components/responses/PartialDownload"}
          refusals: [400, 403, 404, 409, 416, 429, 502, 503]
  /v1/workspaces/{workspace_id}/commands/{command_id}/stderr:
    get:
      operationId: downloadCommandStderr
      summary: Download the first 64 MiB of a command's stderr
      <<: *log
  /v1/workspaces/{workspace_id}/commands/{command_id}/kill:
    post:
      operationId: killCommand
      summary: Kill or signal all of a command's processes
      requestBody?: !KillRequest
      responses:
        200: !Command Its record. A kill is waited for, and another signal is not.
        refusals: *usual
  /v1/workspaces/{workspace_id}/shells/{shell}:
    delete:
      operationId: deleteShell
      summary: Forget a shell's directory, variables and functions
      responses:
        200: !Deleted It is gone.
        refusals: *usual
  /v1/workspaces/{workspace_id}/terminal:
    get:
      operationId: openTerminal
      summary: Open a WebSocket to an interactive bash
      description: >-
        A browser, which cannot send the key in a header, offers the subprotocols `sandlot` and
        `sandlot.key.KEY`, with the key in base64url without padding.
      parameters:
        query chat?: !Chat
        query directory?: !string
        query command?: !string To run in place of bash.
        query columns?: {type: integer, minimum: 1, maximum: 10000, default: 80}
        query rows?: {type: integer, minimum: 1, maximum: 10000, default: 24}
      responses:
        101:
          description: >-
            Messages to it are keys, or the text `{"type": "resize", "columns", "rows"}`. Those
            from it are binary output, and last the text `{"type": "exit", "exit_code"}` or
            `{"type": "error", "error"}`. Closing it hangs up.
        refusals: *usual

components:
  parameters:
    command_id: {name: command_id, in: path, required: true, schema: {type: string}}
    shell: {name: shell, in: path, required: true, schema: {type: string}}
  schemas:
    CommandRequest:
      additionalProperties: false
      members:
        command: !string A script or a program.
        language?: {type: string, enum: [shell, python, javascript], default: shell}
        chat?: !Chat
        directory?: !string Where it starts, which may be relative to the chat's directory.
        environment?: !Environment
        stdin?: !string
        timeout_seconds?: !number By default 600, and none in the background; 86,400 at most.
        stream?: !boolean Answer with events, whose output is never cut.
        background?: !boolean Answer at once. It cannot be streamed too.
        shell?: !string Commands that name the same one share a directory and variables.
    KillRequest:
      additionalProperties: false
      members:
        signal?: !string A name such as `TERM`. By default `KILL`.
    CommandStart:
      members:
        id: !string
    CommandSummary:
      members:
        <<: &summary
          id: !string
          command: !string Its first 200 characters.
          started_at: !time
          status: {type: string, enum: [running, exited]}
          exit_code: !maybe/integer 124 after a timeout, and 128 plus the number of a signal.
          wall_ms?: !number
          signalled?: {const: true}
          error?: !CommandError
        has_processes: !boolean What it left running counts too.
    CommandList:
      members:
        commands: !list/CommandSummary
    Command:
      members: &command
        <<: *summary
        stdout: !string The last 256 KiB. If there was more, a first line says so.
        stderr: !string
        stdout_bytes: !integer In all.
        stderr_bytes: !integer
        stdout_file?: !string A log in the workspace, if the stream was cut.
        stderr_file?: !string
        truncated: !boolean
    CommandError:
      members:
        kind: {type: string, enum: [timeout, killed, memory, process_limit, disk]}
        message: !string
    ScriptRun:
      description: The last run of a startup script or a skill's entry point, if one is known.
      oneOf:
        - members:
            <<: *command
            skipped?: !boolean It had succeeded, and was not run at the last start.
            environment_error?: !string What is wrong with the file $SANDLOT_ENV.
        - additionalProperties: false
          members:
            skipped: {const: true}
