"""Puts the routes, the proxy, MCP and the page together behind the gate."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from anyio import fail_after, to_thread
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from ltm.memory import Memory, parts_of
from ltm.memory_store.errors import StoreError
from ltm.models.embedded import Embedded
from ltm.models.endpoint import Endpoint
from ltm.parts import Parts
from ltm.server import shapes
from ltm.server.access import STORE_IS_AWAY, Access
from ltm.server.errors import EXPECTED, response_for
from ltm.server.gate import Gate
from ltm.server.mcp_tools import memory_server
from ltm.server.proxy import routes as proxy
from ltm.server.proxy.chat import Backend
from ltm.server.proxy.embedded import EmbeddedBackend
from ltm.server.proxy.upstream import Upstream
from ltm.server.requests import T, caller_of, reach_named
from ltm.server.routes import facts, history, learning, messages
from ltm.server.users import Users
from ltm.server.worker import Worker

_PAGE = Path(__file__).parent / "page"
_LEARNERS_ON_AN_ENDPOINT = 8
_HEALTH_SECONDS = 8
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": shapes.Failure, "description": "The request is wrong, not allowed, or past a limit"},
    "5XX": {"model": shapes.Failure, "description": "The model (502) or the store (503) failed"},
}


def create_app(root: Memory, access: Access) -> FastAPI:
    parts = parts_of(root)
    settings = parts.settings
    mcp = memory_server(_run_for_mcp)
    # No session outlives its request, so none can be used with another token. The gate has checked the site.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    mcp_app = mcp.streamable_http_app(stateless_http=True, json_response=True, transport_security=unchecked)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        users, backend = Users(root), _backend(parts)
        worker = Worker(users, 0 if settings.incognito else _LEARNERS_ON_AN_ENDPOINT if settings.base_url else 1)
        worker.start()
        async with mcp.session_manager.run():
            yield {"users": users, "backend": backend, "worker": worker}
        await to_thread.run_sync(worker.stop)
        await backend.close()

    app = FastAPI(
        title="ltm",
        summary="Long-term memory for chat agents",
        version=version("autogen-ltm"),
        lifespan=lifespan,
        docs_url=None,  # those pages load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        strict_content_type=False,  # it guards cookies, and there are none
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(EXPECTED, _handle),
    )
    for module in (facts, history, messages, learning):
        app.include_router(module.router, prefix="/v1/users/{user}", responses=_FAILURES)
    for router in (learning.storeless, proxy.router, _about_the_caller(settings.destination or "embedded")):
        app.include_router(router, prefix="/v1", responses=_FAILURES)
    app.router.routes.extend(mcp_app.routes)
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/health", openapi_extra={"security": []}, tags=["server"], responses=_FAILURES)
    async def health() -> dict[str, str]:
        """503 while the store cannot be used."""
        try:
            with fail_after(_HEALTH_SECONDS):
                check = partial(parts.shared.home.check, writing=not settings.incognito)
                await to_thread.run_sync(check, abandon_on_cancel=True)
        except (StoreError, TimeoutError):
            raise HTTPException(503, STORE_IS_AWAY) from None
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    app.add_middleware(Gate, access=access)
    app.openapi_schema = _described(app)
    return app


def _backend(parts: Parts) -> Backend:
    transport = parts.models.transport
    if isinstance(transport, Endpoint):
        return Upstream(parts.settings, transport)
    assert isinstance(transport, Embedded)
    return EmbeddedBackend(parts.settings, transport)


def _about_the_caller(model: str) -> APIRouter:
    router = APIRouter(tags=["server"])

    @router.get("/me")
    async def who_am_i(request: Request) -> shapes.Identity:
        """The token's user; for the administrator, the server's `--user`, or the default one."""
        caller = caller_of(request)
        return shapes.Identity(user=caller.user, admin=caller.is_admin, model=model)

    return router


def _run_for_mcp(context: Context[Any, Any], work: Callable[[Memory], T]) -> Awaitable[T]:
    request = context.request_context.request
    assert isinstance(request, Request)
    try:
        return reach_named(request, request.query_params.get("user"), "Add ?user=NAME to the URL")(work)
    except HTTPException as error:
        raise ToolError(error.detail) from None


async def _handle(_: Request, error: Exception) -> Response:
    return response_for(error)


def _described(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return schema | {"security": [{"token": []}]}
