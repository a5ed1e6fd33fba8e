GOOSE_MODE: auto
extensions:
  developer:
    enabled: true
    type: builtin
    name: developer
  slides:
    enabled: true
    type: stdio
    name: slides
    description: ''
    cmd: sh
    args:
    - -c
    - exec slides-mcp $HOME
    envs:
      THEME: dark
    env_keys:
    - API_TOKEN
    timeout: 400
    bundled: null
    available_tools: []
  billing:
    enabled: false
    type: streamable_http
    name: billing
    uri: https://billing.example.com/mcp
    envs: {}
    env_keys:
    - API_TOKEN
    headers:
      Authorization: Bearer $API_TOKEN
    available_tools:
    - invoice
