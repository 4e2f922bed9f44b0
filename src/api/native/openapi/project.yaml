tag: {name: Project, description: A project's secrets and cloud; what it has used.}
paths:
  /v1/secrets:
    get:
      operationId: listSecrets
      summary: List the secrets
      responses:
        200: !SecretList Their names. No route gives a value.
        refusals: []
  /v1/secrets/{secret}:
    put:
      operationId: putSecret
      summary: Store a secret
      requestBody: !SecretRequest
      responses:
        200: !Secret It is stored.
        refusals: [400, 413]
    delete:
      operationId: deleteSecret
      summary: Delete a secret
      responses:
        200: !Deleted It is gone.
        refusals: [404]
  /v1/cloud:
    get:
      operationId: getCloud
      summary: Get the project's own AWS account
      responses:
        200: !Cloud All but its secret.
        refusals: [404, 409]
    put:
      operationId: putCloud
      summary: Store an AWS account to run code in
      requestBody: !CloudRequest
      responses:
        200: !Cloud It is stored. The first run tries the key.
        refusals: [400]
    delete:
      operationId: deleteCloud
      summary: Forget the account, and remove its functions
      responses:
        200: !Deleted The default is `shared` again.
        refusals: [404]
  /v1/cloud/default:
    put:
      operationId: putDefaultCloud
      summary: Choose where runs go that name no cloud
      requestBody: !DefaultCloudRequest
      responses:
        200: !Cloud The account, with the new default.
        refusals: [400, 404]
  /v1/usage:
    get:
      operationId: getUsage
      summary: Get the totals of all the project's runs
      responses:
        200: !Usage They never expire.
        refusals: [400]
  /v1/stats:
    get:
      operationId: getStats
      summary: Get the last hour's throughput, latency and queue
      responses:
        200: !Stats Those of this project on this replica.
        refusals: []

components:
  parameters:
    secret:
      name: secret
      in: path
      required: true
      schema: !string The name of the environment variable that runs get it as.
  schemas:
    SecretRequest:
      additionalProperties: false
      members:
        value: !string Up to 64 KiB.
    Secret:
      members:
        name: !string
        updated_at: !time
    SecretList:
      members:
        secrets: !list/Secret
    CloudName:
      type: string
      enum: [shared, aws]
      description: The server's own sandboxes, or Lambda in the project's account.
    CloudRequest:
      additionalProperties: false
      members:
        <<: &cloud
          access_key_id: !string
          region: !string
          role?: !string The ARN of the functions' role.
          vpc?: !Vpc It needs a role.
          memory_mib?: {type: integer, minimum: 128, maximum: 10240}
        secret_access_key: !string
    Cloud:
      members:
        <<: *cloud
        default: !CloudName
    Vpc:
      additionalProperties: false
      members:
        subnet_ids: !list/string
        security_group_ids: !list/string
    DefaultCloudRequest:
      additionalProperties: false
      members:
        cloud: !CloudName
    Usage:
      members:
        shared: !UsageTotal
        aws: !UsageTotal
    UsageTotal:
      members:
        runs: !integer Those that reached a sandbox.
        cpu_ms: !number
        memory_mib_seconds: !number Each run's peak memory times its wall time.
    Stats:
      members:
        now: !time By the daemon's clock.
        step_seconds: !number
        running: !integer
        queued: !integer
        steps: !list/StatsStep Oldest first. Those in which nothing happened are left out.
    StatsStep:
      members:
        at: !time
        runs: !integer
        errors: !integer
        refused: !integer Times that the queue was full.
        mean_ms: !number
        max_ms: !number
        mean_wait_ms: !number
        most_queued: !integer
