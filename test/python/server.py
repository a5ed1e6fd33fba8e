"""A server on Python's official SDK: python server.py stdio | python server.py streamable-http PORT | sse PORT"""

import asyncio
import os
import sys
import threading
import time

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ToolAnnotations
from pydantic import BaseModel

transport, *rest = sys.argv[1:]
server = FastMCP("snake", instructions="Mind the tail.", host="127.0.0.1", port=int(rest[0]) if rest else 0)


class Person(BaseModel):
    name: str


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def pid() -> str:
    return str(os.getpid())


@server.tool()
def successor(number: int) -> int:
    return number + 1


@server.tool()
def nap(seconds: float) -> str:
    """Blocks the event loop, as a plain function does in this SDK."""
    time.sleep(seconds)
    return "awake"


notes = []


@server.tool()
def note(text: str) -> str:
    """Keeps its state in memory only."""
    notes.append(text)
    return " ".join(notes)


@server.tool()
def deadlock() -> str:
    lock = threading.Lock()
    with lock, lock:
        return "never"


@server.tool()
def crash() -> str:
    print("fatal: out of mice", file=sys.stderr, flush=True)
    os._exit(7)


@server.tool()
async def greet(context: Context) -> str:
    await context.report_progress(1, 2)
    answer = await context.elicit("Who is there?", Person)
    return f"Grüß dich, {answer.data.name}"


released = asyncio.Event()


@server.tool()
async def hold(context: Context) -> str:
    await context.report_progress(1, 2)
    await released.wait()
    return "Released"


@server.tool()
def release() -> None:
    released.set()


@server.resource("snake://skin/{colour}")
def skin(colour: str) -> str:
    return f"A {colour} skin"


server.run(transport)
