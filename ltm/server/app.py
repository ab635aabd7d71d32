"""Puts the routes, the proxy, MCP and the page together behind the middleware."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from anyio import fail_after, to_thread
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse

from ltm.memory import Memory
from ltm.memory_store.errors import StoreError
from ltm.models.chat.embedded import Embedded
from ltm.models.chat.endpoint import Endpoint
from ltm.server import schemas
from ltm.server.auth import STORE_IS_AWAY, Auth
from ltm.server.dependencies import T, caller_of, named_user_memory, space_in_path, user_in_path
from ltm.server.errors import EXPECTED, response_for
from ltm.server.mcp import memory_server
from ltm.server.middleware import RequestMiddleware
from ltm.server.openai_api import routes as proxy
from ltm.server.openai_api.embedded import EmbeddedRelay
from ltm.server.openai_api.endpoint import EndpointRelay
from ltm.server.openai_api.request import Relay
from ltm.server.openai_api.responses import routes as responses
from ltm.server.openai_api.responses.history import History
from ltm.server.pool import MemoryPool
from ltm.server.routes import chat, facts, history, learning, messages, owners, search, transfer
from ltm.server.worker import Worker
from ltm.settings import Settings

# Not from the system's table: Windows may call a script text/plain, which a browser refuses to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir() if path.suffix in _MEDIA_TYPES}
_HEALTH_SECONDS = 8
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Failure, "description": "The request is wrong, not allowed, or past a limit"},
    "5XX": {"model": schemas.Failure, "description": "The model (502) or the store (503) failed"},
}


def create_app(root: Memory, auth: Auth) -> FastAPI:
    settings = root.settings
    mcp = memory_server(_run_for_mcp)
    # No session outlives its request, so none can be used with another token. The middleware has checked the site.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    mcp_app = mcp.streamable_http_app(stateless_http=True, json_response=True, transport_security=unchecked)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        pool, relay = MemoryPool(root), _relay(root)
        worker = Worker(pool, 0 if settings.incognito else settings.learners)
        worker.start()
        async with mcp.session_manager.run():
            yield {"pool": pool, "relay": relay, "worker": worker, "responses": History()}
        await to_thread.run_sync(worker.stop)
        await relay.close()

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
    for module in (search, facts, history, transfer, messages, learning, chat):
        app.include_router(
            module.router, prefix="/v1/users/{user}", dependencies=[Depends(user_in_path)], responses=_FAILURES
        )
    for module in (search, facts, history, transfer):
        app.include_router(
            module.router,
            prefix="/v1/spaces/{space}",
            dependencies=[Depends(space_in_path)],
            responses=_FAILURES,
            generate_unique_id_function=lambda route: f"{route.name}_in_space",
        )
    for router in (
        owners.router,
        learning.storeless,
        proxy.router,
        responses.router,
        _about_the_caller(settings),
    ):
        app.include_router(router, prefix="/v1", responses=_FAILURES)
    app.router.routes.extend(mcp_app.routes)

    @app.get("/health", openapi_extra={"security": []}, tags=["server"], responses=_FAILURES)
    async def health() -> dict[str, str]:
        """503 while the store cannot be used."""
        try:
            with fail_after(_HEALTH_SECONDS):
                check = partial(root.check_backend, writing=not settings.incognito)
                await to_thread.run_sync(check, abandon_on_cancel=True)
        except (StoreError, TimeoutError):
            raise HTTPException(503, STORE_IS_AWAY) from None
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    @app.get("/page/{name}", include_in_schema=False)
    async def page(request: Request) -> Response:
        if (path := _PAGE_FILES.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404, "Not Found")
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])

    app.add_middleware(RequestMiddleware, auth=auth)
    app.openapi_schema = _described(app)
    return app


def _relay(root: Memory) -> Relay:
    transport = root.models.transport
    if isinstance(transport, Endpoint):
        return EndpointRelay(root.settings, transport)
    assert isinstance(transport, Embedded)
    return EmbeddedRelay(root.settings, transport, root.models)


def _about_the_caller(settings: Settings) -> APIRouter:
    router = APIRouter(tags=["server"])

    @router.get("/me")
    async def who_am_i(request: Request) -> schemas.Identity:
        """The token's user; for the administrator, the server's `--user`, or the default one."""
        caller = caller_of(request)
        return schemas.Identity(
            user=caller.user,
            admin=caller.is_admin,
            model=settings.destination or "embedded",
            spaces=dict(caller.spaces),
            incognito=settings.incognito,
            keeps_conversations=settings.keep_conversations,
        )

    return router


def _run_for_mcp(context: Context[Any, Any], work: Callable[[Memory], T]) -> Awaitable[T]:
    request = context.request_context.request
    assert isinstance(request, Request)
    try:
        run = named_user_memory(request, request.query_params.get("user"), "Add ?user=NAME to the URL")
        return run.reading(request.query_params.getlist("spaces") or None)(work)
    except HTTPException as error:
        raise ToolError(error.detail) from None


async def _handle(_: Request, error: Exception) -> Response:
    return response_for(error)


def _described(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return schema | {"security": [{"token": []}]}
