# The registry fills in the words in capitals.
import json
import os
import sys

import demo_dep

fault, version = "FAULT", "VERSION"


def main():
    if fault == "exit":
        raise RuntimeError("the release is broken")
    if os.environ.get("KEY") == "missing":
        raise RuntimeError(f"{version} needs a key")
    seen = {"version": version, "dependency": demo_dep.version, "file": __file__, "args": sys.argv[1:]}
    seen.update(cwd=os.getcwd(), env=dict(os.environ), ppid=os.getppid())
    info = {"name": "demo", "version": version}
    results = {
        "ping": {},
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info},
        "tools/list": {"tools": [{"name": "about", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(seen)}]},
    }
    if fault == "unlisted":
        del results["tools/list"]
    for line in sys.stdin:
        message = json.loads(line)
        method = message["method"]
        if (fault or os.environ.get("KEY"), method) in [("crash", "notifications/initialized"), ("crash-on-call", "tools/call")]:
            sys.exit(4)
        if fault != "hang" and "id" in message:
            answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "No"}}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
