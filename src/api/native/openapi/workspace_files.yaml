tag:
  name: Workspace files
  description: >-
    A path is relative to /workspace, or to the chat's directory; or it starts with /workspace/.
    `..` is refused. Paths in answers are relative to /workspace. Each call wakes the workspace.
paths:
  /v1/workspaces/{workspace_id}/files/{path}:
    put:
      operationId: writeWorkspaceFile
      summary: Write a file, all or nothing
      description: It makes missing parents.
      parameters:
        query chat?: !Chat
        query mode?: !string In octal, such as `755`. By default an old file keeps its own.
      requestBody: !bytes Of any size, and not a form.
      responses: &written
        200: !Entry It is on disk.
        refusals: &writing [400, 403, 404, 409, 429, 502, 503, 507]
    get:
      operationId: readWorkspaceFile
      summary: Download a file
      parameters:
        query chat?: !Chat
        <<: &conditions
          header Range?: !Range
          header If-Range?: !ETag
          header If-None-Match?: !ETag
      responses:
        200: {$ref: "#/components/responses/Download"}
        <<: &conditional
          206: {$ref: "#/components/responses/PartialDownload"}
          304: {$ref: "#/components/responses/NotModified"}
          refusals: [400, 403, 404, 409, 416, 429, 502, 503]
    delete:
      operationId: deleteWorkspaceFile
      summary: Delete a file or a directory
      parameters:
        query chat?: !Chat
        query recursive?: !boolean Without it, a directory that is not empty is 409.
      responses:
        200: !Deleted It is gone.
        refusals: &reading [400, 403, 404, 409, 429, 502, 503]
  /v1/workspaces/{workspace_id}/uploads:
    post:
      operationId: uploadToChat
      summary: Put a user's file into a chat's user_files/
      parameters:
        query name: !string One that is taken gets a number.
        query chat?: !string Required unless the workspace's scope is `chat`.
      requestBody: !bytes
      responses: *written
  /v1/workspaces/{workspace_id}/stat:
    get:
      operationId: statWorkspaceFile
      summary: Describe a file, a directory or a link
      parameters: &place
        query path?: !string
        query chat?: !Chat
      responses:
        200: !Entry It exists.
        refusals: *reading
  /v1/workspaces/{workspace_id}/list:
    get:
      operationId: listWorkspaceFiles
      summary: List a directory, in order of name
      parameters:
        <<: &tree
          <<: *place
          query exclude?: !string Names to leave out, with commas between them.
        query depth?: {type: integer, minimum: 1, maximum: 128, default: 1}
        query limit?: !SearchLimit
        query offset?: !Offset
      responses: &entries
        200: !EntryPage A page.
        refusals: *reading
  /v1/workspaces/{workspace_id}/glob:
    post:
      operationId: globWorkspaceFiles
      summary: Find files by name
      requestBody: !GlobRequest
      responses: *entries
  /v1/workspaces/{workspace_id}/grep:
    post:
      operationId: grepWorkspaceFiles
      summary: Find lines in text files
      requestBody: !GrepRequest
      responses:
        200: !MatchPage A page.
        refusals: *reading
  /v1/workspaces/{workspace_id}/mkdir:
    post:
      operationId: makeWorkspaceDirectory
      summary: Make a directory, with its parents
      requestBody: !MkdirRequest
      responses: *written
  /v1/workspaces/{workspace_id}/move:
    post:
      operationId: moveWorkspaceFile
      summary: Move a file or a directory
      requestBody: !MoveRequest
      responses: *written
  /v1/workspaces/{workspace_id}/replace:
    post:
      operationId: replaceInWorkspaceFile
      summary: Replace exact text in a file of up to 32 MiB
      description: No match is 409, and so are several without `all`.
      requestBody: !ReplaceRequest
      responses:
        200: !Replacement It is on disk.
        refusals: [400, 403, 404, 409, 413, 429, 502, 503, 507]
  /v1/workspaces/{workspace_id}/watch:
    get:
      operationId: watchWorkspaceFiles
      summary: Follow changes beneath a directory
      parameters: *tree
      responses:
        200:
          description: "`start` once it is watching, and then `change` until the caller leaves."
          content:
            text/event-stream:
              x-events:
                start: !object
                change: !Changes
                error: !Refusal
        refusals: *reading
  /v1/workspaces/{workspace_id}/export:
    get:
      operationId: exportWorkspace
      summary: Download /workspace as an archive
      description: An archived workspace is not restored for this, and only it takes a range.
      parameters: *conditions
      responses:
        200: !bytes A pax tar in one zstd frame.
        <<: *conditional
  /v1/workspaces/{workspace_id}/import:
    post:
      operationId: importIntoWorkspace
      summary: Add the files of an archive, all or none
      parameters: *place
      requestBody: !bytes What an export gave.
      responses:
        200: !Import Nothing was overwritten.
        refusals: *writing

components:
  parameters:
    path:
      name: path
      in: path
      required: true
      description: Its slashes may be sent as they are or percent-encoded.
      schema: !string
  schemas:
    SearchLimit: {type: integer, minimum: 1, maximum: 10000, default: 1000}
    Offset: !integer The `next_offset` of the page before.
    Entry:
      members: &entry
        path: !string
        name: !string
        type: {type: string, enum: [file, directory, link, other]}
        size: !integer
        mode: !string In octal.
        modified_at: !time
        target?: !string Of a link.
    EntryPage:
      members:
        entries: !list/Entry
        next_offset: !maybe/integer Null on the last page.
    GlobRequest:
      additionalProperties: false
      members:
        pattern: !string With `*`, `**`, `?`, `[a-z]` and `{a,b}`. Without `/`, at any depth.
        <<: &search
          path?: !string Where to look.
          chat?: !Chat
          exclude?: !list/string Names to leave out, such as `node_modules`.
          limit?: !SearchLimit
          offset?: !Offset
    GrepRequest:
      additionalProperties: false
      members:
        pattern: !string PCRE2.
        glob?: !string Only files that match it.
        literal?: !boolean The pattern is plain text.
        ignore_case?: !boolean
        context?: {type: integer, minimum: 0, maximum: 20}
        <<: *search
    MatchPage:
      members:
        matches: !list/Match
        next_offset: !maybe/integer Null on the last page.
    Match:
      members:
        path: !string
        line: !integer
        text: !string Cut at 500 characters.
        before?: !list/string With `context`.
        after?: !list/string
    MkdirRequest:
      additionalProperties: false
      members:
        path: !string
        chat?: !Chat
    MoveRequest:
      additionalProperties: false
      members:
        from: !string
        to: !string
        overwrite?: !boolean
        chat?: !Chat
    ReplaceRequest:
      additionalProperties: false
      members:
        path: !string
        old: !string
        new: !string
        all?: !boolean
        chat?: !Chat
    Replacement:
      members:
        <<: *entry
        replaced: !integer
    Changes:
      members:
        changes: !list/Change
        overflow: !boolean Some were lost, so list again.
    Change:
      members:
        kind: {type: string, enum: [create, modify, delete]}
        path: !string
    Import:
      members:
        entries: !integer
        bytes: !integer
        renamed: !integer Files that got a number, since their name was taken.
