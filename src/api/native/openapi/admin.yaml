tag: {name: Administration, description: What spans projects. It takes the root key.}
paths:
  /v1/admin/projects:
    get:
      operationId: listProjects
      summary: List the projects
      security: &root [{rootKey: []}]
      responses:
        200: !ProjectList All of them.
        refusals: [403]
  /v1/admin/keys:
    get:
      operationId: listKeys
      summary: List the keys of all projects
      security: *root
      responses:
        200: !KeyList Their ids and labels.
        refusals: [403]
    post:
      operationId: createKey
      summary: Make a key, and its project if that is new
      security: *root
      requestBody?: !KeyRequest
      responses:
        200: !NewKey The only time that the key is shown.
        refusals: [400, 403]
  /v1/admin/keys/{key_id}:
    delete:
      operationId: revokeKey
      summary: Revoke a key
      security: *root
      responses:
        200: !Deleted The next request with it is refused.
        refusals: [403, 404]
  /v1/admin/consolidate:
    post:
      operationId: consolidateWorkspaces
      summary: Merge chats' workspaces into their users'
      description: It is safe to run again, and ends if the caller leaves.
      security: *root
      requestBody?: !ConsolidationRequest
      responses:
        200:
          description: The report; with `stream`, events that end in `result` or `error`.
          content:
            application/json:
              schema: !Consolidation
            text/event-stream:
              x-events:
                progress: !ConsolidationProgress
                result: !Consolidation
                error: !Refusal
        refusals: [400, 403, 409, 503]

components:
  parameters:
    key_id: {name: key_id, in: path, required: true, schema: {type: string}}
  schemas:
    ProjectList:
      members:
        projects: !list/ProjectSummary
    ProjectSummary:
      members:
        name: !string
        concurrency: !integer How many of its runs may go at once; 0 for the default.
        workspaces: !boolean
    KeyRequest:
      additionalProperties: false
      members:
        project?: !string By default `default`.
        label?: !string
    Key:
      members: &key
        id: !string
        project: !string
        label: !string
        created_at: !time
    NewKey:
      members:
        <<: *key
        key: !string
    KeyList:
      members:
        keys: !list/Key
    ConsolidationRequest:
      additionalProperties: false
      members:
        dry_run?: {type: boolean, default: true}
        project?: !string Only its workspaces.
        app?: !string Only its workspaces.
        stream?: !boolean
    ConsolidationPhase: {type: string, enum: [tidy, archive, merge]}
    ConsolidationProgress:
      members:
        phase: !ConsolidationPhase
        done: !integer
        total: !integer
    Consolidation:
      members:
        dry_run: !boolean
        status: {type: string, enum: [planned, blocked, failed, done]}
        sources: !integer Chats' workspaces to merge.
        targets: !integer Users' workspaces to get them.
        merged_before: !integer
        tidied: !integer
        archived: !integer
        merged: !integer
        pending: !integer What is still to be tidied.
        failed: !integer
        blocked: !integer Sources that wait because of another's failure.
        failures: !list/ConsolidationFailure
    ConsolidationFailure:
      members:
        id: !string
        phase: !ConsolidationPhase
        kind: !RefusalKind
        message: !string
