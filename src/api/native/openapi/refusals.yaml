components:
  responses:
    Refusal:
      description: Any other refusal, such as 500 `internal` or `archive_damaged`.
      content: &refusal
        application/json:
          schema: !Refusal
    Refusal400:
      description: "`invalid_request`, or `unsupported` by the image or the back end."
      content: *refusal
    Refusal401:
      description: "`unauthorized`: no key, or a wrong one."
      content: *refusal
    Refusal403:
      description: "`forbidden`, or `workspaces_disabled` for this app or project."
      content: *refusal
    Refusal404:
      description: "`not_found` in this project."
      content: *refusal
    Refusal409:
      description: "`conflict`: something is not in the state that the call needs."
      content: *refusal
    Refusal413:
      description: "`too_large`. The message names the limit's setting."
      content: *refusal
    Refusal416:
      description: "`invalid_request`: the range lies outside the file."
      content: *refusal
    Refusal429:
      description: "`busy`. Nothing was done, so the request can be sent again."
      headers:
        Retry-After:
          required: true
          schema: !integer Seconds.
      content: *refusal
    Refusal502:
      description: "`workspace_failed`: its agent ended. The next call starts it again."
      content: *refusal
    Refusal503:
      description: >-
        `unavailable` for now, and the request may have been carried out; or
        `workspaces_unavailable`, since this server has none.
      headers:
        Retry-After:
          schema: !integer Seconds; only for `unavailable`.
      content: *refusal
    Refusal507:
      description: "`storage_full` for the daemon's disk, or `workspace_full`."
      content: *refusal
  schemas:
    Refusal:
      members:
        error: !Error
    Error:
      members:
        kind: !RefusalKind
        message: !string
    RefusalKind:
      type: string
      enum: [internal, invalid_request, unauthorized, not_found, method_not_allowed, too_large,
        unsupported, busy, unavailable, forbidden, conflict, storage_full, workspaces_unavailable,
        workspaces_disabled, workspace_failed, workspace_full, archive_damaged]
