tag: {name: Workspaces, description: Lasting Linux computers; the settings of their apps.}
paths:
  /v1/workspaces:
    post:
      operationId: ensureWorkspace
      summary: Find or create a workspace, and start it
      description: It is safe to repeat, also many times at once.
      requestBody: !WorkspaceRequest
      responses:
        200: !Workspace It takes commands.
        refusals: [400, 403, 404, 413, 429, 502, 503, 507]
    get:
      operationId: listWorkspaces
      summary: List workspaces, newest first
      parameters:
        query app?: !string
        query user?: !string
        query chat?: !string
        query state?: {type: string, enum: [running, paused, stopped, archived, merged]}
        query limit?: !PageLimit
        query cursor?: !Cursor
      responses:
        200: !WorkspacePage A page.
        refusals: [400]
  /v1/workspaces/{workspace_id}:
    get:
      operationId: getWorkspace
      summary: Get a workspace's record
      responses:
        200: !Workspace The record. It wakes nothing.
        refusals: [404]
    delete:
      operationId: deleteWorkspace
      summary: Delete a workspace and all its files
      responses: &change
        200: !Workspace The record, once that is done. It goes on if the caller leaves.
        refusals: [400, 403, 404, 409, 429, 502, 503, 507]
  /v1/workspaces/{workspace_id}/pause:
    post:
      operationId: pauseWorkspace
      summary: Freeze its processes
      responses: *change
  /v1/workspaces/{workspace_id}/resume:
    post:
      operationId: resumeWorkspace
      summary: Wake it, as any command or file route does
      responses: *change
  /v1/workspaces/{workspace_id}/stop:
    post:
      operationId: stopWorkspace
      summary: Kill its processes, and keep its disk
      responses: *change
  /v1/workspaces/{workspace_id}/archive:
    post:
      operationId: archiveWorkspace
      summary: Stop it, and keep only /workspace
      responses: *change
  /v1/workspaces/{workspace_id}/upgrade:
    post:
      operationId: upgradeWorkspace
      summary: Try an upgrade that has failed again now
      responses: *change
  /v1/workspaces/{workspace_id}/usage:
    get:
      operationId: getWorkspaceUsage
      summary: See what it uses
      responses:
        200: !WorkspaceUsage It wakes nothing, and what is unknown is left out.
        refusals: [404]
  /v1/workspaces/{workspace_id}/previews:
    post:
      operationId: createPreview
      summary: Make a link to a file, a directory or a port
      requestBody: !PreviewRequest
      responses:
        200: !Preview A link that needs no key, and cannot be taken back.
        refusals: [400, 403, 404, 409, 429, 502, 503]
  /v1/apps:
    get:
      operationId: listApps
      summary: List the apps that have stored settings
      responses:
        200: !AppList Their names.
        refusals: []
  /v1/apps/{app}:
    get:
      operationId: getApp
      summary: Get an app's settings
      responses:
        200: !App They can be put back as they are.
        refusals: [404]
    put:
      operationId: putApp
      summary: Store an app's settings, in place of all earlier ones
      requestBody: !AppRequest
      responses:
        200: !App They are stored.
        refusals: [400, 403, 404, 413]
    delete:
      operationId: deleteApp
      summary: Delete an app's settings
      responses:
        200: !Deleted Its workspaces stay.
        refusals: [404]
  /v1/apps/{app}/upgrade:
    get:
      operationId: getAppUpgrade
      summary: Count an app's workspaces that are on its image and back end
      responses:
        200: !UpgradeStatus It wakes nothing.
        refusals: [503]

components:
  parameters:
    workspace_id: {name: workspace_id, in: path, required: true, schema: {type: string}}
    app: {name: app, in: path, required: true, schema: {type: string}}
  schemas:
    Chat: !string Start from this chat's directory, /workspace/sessions/CHAT.
    Environment:
      type: object
      additionalProperties: {type: [string, number, boolean]}
      description: Variables by name; 100,000 bytes in all.
    WorkspaceLimits:
      additionalProperties: false
      members:
        memory_mib?: !integer
        cpu_cores?: !number
        processes?: !integer
        disk_mib?: !integer
    Settings:
      description: A workspace's own go over its app's. In a request, null removes one.
      additionalProperties: false
      members: &settings
        image?: !maybe/string An imported image's name, or an image's id.
        backend?: !maybe/string One that the operator offers.
        limits?: !maybe/WorkspaceLimits
        run_as?: !maybe/string A user's name or number, for commands and file routes.
        network?: !maybe/Network
        environment?: !maybe/Environment
        startup_script?: !maybe/string Bash runs it at every start, before any command.
        startup_once?: !maybe/boolean Skip the script once it has succeeded, until it changes.
        startup_timeout_seconds?: !maybe/number
        idle_seconds?: !maybe/number How long it runs unused.
        skills?: !maybe/list/string Packages to install, each NAME or NAME@VERSION.
    WorkspaceRequest:
      additionalProperties: false
      members:
        app: !Identifier
        user: !Identifier
        chat?: !Identifier Required for the scope `chat`.
        scope?:
          type: string
          enum: [user, chat]
          default: user
          description: One workspace for all the user's chats in the app, or one for each.
        <<: *settings
    WorkspaceState:
      type: string
      description: The first six are stable.
      enum: [running, paused, stopped, archived, merged, deleted, new, creating, starting,
        configuring, pausing, resuming, stopping, archiving, restoring, upgrading, merging,
        deleting]
    WorkspaceSummary:
      members: &summary
        id: !string
        state: !WorkspaceState
        scope: {type: string, enum: [user, chat, skill]}
        app?: !string Like `user` and `chat`, in every scope but `skill`.
        user?: !string
        chat?: !maybe/string Null in the scope `user`.
        skill?: !string In the scope `skill`.
        backend: !maybe/string Null while it has no disk.
        image: !string
        created_at: !time
        used_at: !time
        step?: !string How far a change of state has come.
        step_bytes?: !integer
        archive?: !Archive
        upgrade_error?: !string
        merged_into?: !string The workspace that has its files now.
        last_stop: !maybe/Stop
    Workspace:
      members:
        <<: *summary
        directory: !string Where the commands of the request's chat start.
        settings:
          description: Its own.
          members:
            <<: *settings
            mounts?: !list/any Volumes that another product's door gave it.
            egress?: !object Rules that another product's door gave it.
        startup: !maybe/ScriptRun
    WorkspacePage:
      members:
        workspaces: !list/WorkspaceSummary
        next_cursor: !NextCursor
    Stop:
      members:
        reason: !string Such as `requested`, `idle`, `restart`, `failed`, `crashed` or `disk`.
        message: !string
    Archive:
      members:
        name: !string
        sha256: !string
        size: !integer Packed.
        entries: !integer
        bytes: !integer Unpacked.
    WorkspaceUsage:
      members:
        memory_bytes?: !integer
        cpu_ms?: !number
        disk_bytes?: !integer
        limits: !WorkspaceLimits
    PreviewRequest:
      description: It takes a `path`, `whole_workspace` or both; or else a `port`.
      additionalProperties: false
      members:
        path?: !string A file or a directory. An HTML page brings its directory along.
        chat?: !Chat
        whole_workspace?: !boolean The link covers all of /workspace.
        port?: {type: integer, minimum: 1, maximum: 65535}
        ttl_seconds?: !number By default 3,600.
    Preview:
      members:
        url: !string
        expires_at: !time
        covers?: !string What a link to a path can reach.
    AppRequest:
      additionalProperties: false
      members:
        name?: !string Ignored.
        enabled?: {type: boolean, default: true}
        <<: *settings
    App:
      members:
        name: !string
        enabled: !boolean Whether its workspaces can be used.
        <<: *settings
    AppList:
      members:
        apps:
          type: array
          items:
            members:
              name: !string
    UpgradeStatus:
      members:
        status: {type: string, enum: [current, pending, upgrading, failed]}
        image: !maybe/string Null if it cannot be found.
        error?: !string Why not.
        current: !integer
        pending: !integer
        upgrading: !integer
        failed: !integer
        failures: !list/UpgradeFailure The first 100.
    UpgradeFailure:
      members:
        id: !string
        message: !string
