# The files here are joined into /openapi.json. Each has a `tag` for its operations, `paths` and
# `components`. They are OpenAPI 3.1, with these shorthands:
#
#   !string TEXT       a schema of that type, described by TEXT. Also !time, !bytes and !any
#   !Name TEXT         a reference to that schema
#   !list/T, !map/T    an array of T; an object whose values are T
#   !maybe/T           T or null
#   members:           an object's properties. A name that ends in ? is not required
#   parameters:        an operation's, as `WHERE NAME: schema`. Those of its path are implied
#   requestBody: !T    a body of that schema; the same for a response
#   refusals: [404]    among responses: those statuses, 401 and the default
openapi: 3.1.0
info:
  title: Sandlot
  summary: Runs untrusted code for AI workflows and agents.
  description: >-
    A run calls one Python or JavaScript function in a single-use sandbox. A workspace is an
    agent's lasting Linux computer.


    A key opens one project, and what belongs to another project is 404. In a request, a member
    that is null counts as left out, and an unknown one is refused. Replies may gain members.
    Integers keep every digit, so they may be larger than a double holds. Every GET also takes
    HEAD, and every answer repeats the request's `X-Request-ID`.


    For a stream of server-sent events, `x-events` gives the schema of each event's data, which
    is one line of JSON. A comment is sent after 15 s of silence.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers: [{url: /}]
security: [{projectKey: []}]

tag: {name: Server, description: What this server is and can do.}
paths:
  /health:
    get:
      operationId: getHealth
      summary: Check that runs can be served
      description: Under `--as`, it gives that product's answer instead.
      security: []
      responses:
        200: !Health Each language has run a test job.
  /openapi.json:
    get:
      operationId: getOpenApi
      summary: Get this description
      security: []
      responses:
        200: !object An OpenAPI 3.1 document.
  /metrics:
    get:
      operationId: getMetrics
      summary: Get the metrics of all projects
      description: It takes a key of the project `default`.
      responses:
        200:
          description: Prometheus' text format.
          content:
            text/plain:
              schema: !string
        refusals: [403]
  /v1/project:
    get:
      operationId: getProject
      summary: Get the key's project
      responses:
        200: !Project The project, and the limits of its runs.
        refusals: []
  /v1/capabilities:
    get:
      operationId: getCapabilities
      summary: Ask what an app's workspaces can do
      parameters:
        query app?: !string
      responses:
        200: !Capabilities What is available.
        refusals: [400]
  /v1/runtimes:
    get:
      operationId: getRuntimes
      summary: List what is installed in the served image
      responses:
        200: !Runtimes What the image itself says.
        refusals: [503]
  /v1/images:
    get:
      operationId: listImages
      summary: List the images
      responses:
        200: !ImageList Those that are built or imported.
        refusals: []

components:
  securitySchemes:
    projectKey: {type: http, scheme: bearer, description: A project's API key.}
    rootKey: {type: http, scheme: bearer, description: The root key. It opens only /v1/admin.}
  schemas:
    Health:
      members:
        status: {const: ok}
    Project:
      members:
        name: !string
        version: !string Sandlot's.
        workspaces: !boolean Whether it may use them.
        network: !boolean Whether its runs may ask for the network.
        limits:
          members:
            timeout_seconds: !number Of a run that names none.
            max_timeout_seconds: !number
            memory_mib: !integer
            file_mib: !integer
    Capabilities:
      members:
        runs:
          members:
            available: !boolean
        workspaces:
          description: It has either `error` or all the other members.
          members:
            available: !boolean
            error?: !Error
            backend?: !string
            root?: !boolean Whether commands can run as root.
            persistent_root?: !boolean Whether what lies outside /workspace survives a stop.
            pause?: !boolean
            disk_limit?: !boolean Whether the kernel enforces it.
            network?: !Network The most that a workspace may have.
            network_enforced?: !boolean
            unsupported?: !list/string What the back end refuses, such as `run_as`.
            limits?: !WorkspaceLimits The defaults.
    Runtimes:
      members:
        image:
          members:
            id: !string
            packages_error?: !string Why the operator's extra packages are missing.
        runtimes: !list/Runtime
        system_packages: !map/string Versions by name.
    Runtime:
      members:
        language: !Language
        version: !string
        packages: !map/string Versions by name.
        allowed_modules?: !list/string If the operator allows only some.
    ImageList:
      members:
        images: !list/Image
    Image:
      members:
        id: !string
        names: !list/string
        served: !boolean Whether runs use it.
        created_at: !time

    # What many subjects share.
    Language: {type: string, enum: [python, javascript]}
    Network: {type: string, enum: [none, public]}
    Identifier: {type: [string, number], description: A number stands for its text.}
    PageLimit: {type: integer, minimum: 1, maximum: 1000, default: 50}
    Cursor: !string The `next_cursor` of the page before.
    NextCursor: !maybe/string Null on the last page.
    Deleted:
      members:
        deleted: {const: true}
    Text:
      members:
        text: !string
