# Hermes settings
model:
  default: hermes-4

mcp_servers:
  # Issues and pull requests
  github:
    command: npx
    args: ["-y", "@modelcontextprotocol/server-github"]
    env:
      GITHUB_PERSONAL_ACCESS_TOKEN: "${API_TOKEN}"
      API_VERSION: 1.10
    timeout: 120 # seconds
    connect_timeout: 30
    tools:
      include: [list_issues, create_issue]
      exclude: [create_issue]
      prompts: false
  archive:
    url: https://archive.example.com/events
    transport: sse
    protocol: legacy
    keepalive_interval: 45
    headers:
      Authorization: Bearer ${env:API_TOKEN}
    enabled: no

terminal:
  backend: local
