tag: {name: Skills, description: Packages of instructions that are installed in workspaces.}
paths:
  /v1/skills:
    post:
      operationId: publishSkillPackage
      summary: Publish a package, as its latest version
      parameters:
        query name?: !string By default that of its only skill.
        query encoding?: !string Of names in the zip that are not UTF-8, such as `cp932`.
      requestBody: !bytes A zip, or a workspace's export, with a SKILL.md for each skill.
      responses:
        200: !SkillPackage The same files are the same version.
        refusals: [400, 413, 507]
    get:
      operationId: listSkillPackages
      summary: List the packages
      responses:
        200: !SkillPackageList The latest version of each.
        refusals: []
  /v1/skills/{package}:
    get:
      operationId: listSkillVersions
      summary: List a package's versions
      responses:
        200: !SkillVersionList The latest comes first.
        refusals: [404]
    delete:
      operationId: deleteSkillPackage
      summary: Delete a package, or with NAME@VERSION one version
      responses:
        200: !Deleted Workspaces lose it at their next use.
        refusals: [404]
  /v1/skills/{package}/workspace:
    post:
      operationId: ensureSkillWorkspace
      summary: Find or create the workspace in which a package is edited
      requestBody?: !Settings Any but `skills`.
      responses:
        200: !Workspace While it is empty, each start fills it with the latest version.
        refusals: [400, 403, 413, 429, 502, 503, 507]
  /v1/skills/{package}/publish:
    post:
      operationId: publishSkillWorkspace
      summary: Publish the files of a package's workspace
      responses:
        200: !SkillPackage It is the latest version.
        refusals: [400, 403, 404, 409, 413, 429, 502, 503, 507]
  /v1/skills/{package}/upgrade:
    get:
      operationId: getSkillUpgrade
      summary: See whether a package's workspace is on its image and back end
      responses:
        200: !UpgradeStatus It wakes nothing.
        refusals: [503]
  /v1/workspaces/{workspace_id}/skills:
    get:
      operationId: listInstalledSkills
      summary: List a workspace's skills
      responses:
        200: !InstalledSkills It was woken, and has installed them.
        refusals: [403, 404, 409, 429, 502, 503]

components:
  parameters:
    package: {name: package, in: path, required: true, schema: {type: string}}
  schemas:
    Skill:
      members: &skill
        name: !string
        description: !string
        path: !string Of its SKILL.md.
    SkillPackage:
      members:
        name: !string
        version: !string A digest of its files.
        published_at: !time
        size: !integer Unpacked.
        has_entrypoint: !boolean
        skills: !list/Skill
    SkillPackageList:
      members:
        packages: !list/SkillPackage
    SkillVersionList:
      members:
        versions: !list/SkillPackage
    InstalledSkills:
      members:
        skills: !list/InstalledSkill
        packages: !list/InstalledPackage
    InstalledSkill:
      members:
        <<: *skill
        package: !string
        version: !string
    InstalledPackage:
      members:
        package: !string
        version: !string
        path: !string
        skills: !list/Skill
        error?: !string Why it is not installed.
        entrypoint?: !ScriptRun
