# The scenarios of the conformance suite that the door leaves out on purpose. docs/mcp.md says why.
server:
  # It serves only tools.
  - completion-complete
  - prompts-get-embedded-resource
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-with-image
  - resources-read-binary
  - resources-read-text
  - resources-subscribe
  - resources-templates-read
  - resources-unsubscribe
  # A tool asks the host for nothing.
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  - tools-call-elicitation
  - tools-call-sampling
  # A call has one answer, and no notifications.
  - tools-call-with-logging
  - tools-call-with-progress
  # There are no sessions, and so no streams to resume.
  - server-sse-multiple-streams
  - server-sse-polling
