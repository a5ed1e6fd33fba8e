# The registry fills in the words in capitals.
import json
import os
import sys

import demo_dep

fault, version = "FAULT", "VERSION"


def main():
    if fault == "exit":
        raise RuntimeError("the release is broken")
    seen = {"version": version, "dependency": demo_dep.version, "file": __file__, "args": sys.argv[1:]}
    seen.update(cwd=os.getcwd(), env=dict(os.environ), ppid=os.getppid())
    info = {"name": "demo", "version": version}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info},
        "tools/list": {"tools": [{"name": "about", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(seen)}]},
    }
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            answer = {"jsonrpc": "2.0", "id": message["id"], "result": results.get(message["method"], {})}
            print(json.dumps(answer), flush=True)
