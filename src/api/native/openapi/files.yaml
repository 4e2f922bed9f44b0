tag: {name: Files, description: The files that runs take and give. They never change.}
paths:
  /v1/files:
    post:
      operationId: uploadFile
      summary: Store a file
      parameters:
        query name: !string Up to 255 bytes, without `/`.
      requestBody: !bytes Up to `limits.file_mib`, and not a form.
      responses:
        200: !FileReference Pass it, or just its id, as an input of the type `file`.
        refusals: [400, 413, 507]
    get:
      operationId: listFiles
      summary: List files, newest first
      parameters:
        query limit?: !PageLimit
        query cursor?: !Cursor
      responses:
        200: !FilePage A page.
        refusals: [400]
  /v1/files/{file_id}:
    get:
      operationId: downloadFile
      summary: Download a file
      parameters:
        header Range?: !Range
        header If-Range?: !ETag
        header If-None-Match?: !ETag
      responses:
        200: {$ref: "#/components/responses/Download"}
        206: {$ref: "#/components/responses/PartialDownload"}
        304: {$ref: "#/components/responses/NotModified"}
        refusals: [404, 416]
    delete:
      operationId: deleteFile
      summary: Delete a file
      responses:
        200: !Deleted It is gone.
        refusals: [404]

components:
  parameters:
    file_id: {name: file_id, in: path, required: true, schema: {type: string}}
  responses:
    Download:
      description: The bytes, always as an attachment.
      headers: &download
        ETag: {required: true, schema: {type: string}}
        Content-Disposition: {required: true, schema: {type: string}}
      content: &bytes
        application/octet-stream:
          schema: !bytes
    PartialDownload:
      description: The range that was asked for.
      headers:
        <<: *download
        Content-Range: {required: true, schema: {type: string}}
      content: *bytes
    NotModified:
      description: It still has the ETag of If-None-Match.
  schemas:
    Range: !string One range, such as `bytes=100-`.
    ETag: !string That of an earlier download.
    FileReference:
      members: &reference
        id: !string
        name: !string
        size: !integer
        url: !string A path on this server, which takes the key too.
    RunFile:
      members:
        <<: *reference
        path: !string From the run's working directory.
    StoredFile:
      members:
        <<: *reference
        created_at: !time
        expires_at: !maybe/time
    FilePage:
      members:
        files: !list/StoredFile
        next_cursor: !NextCursor
