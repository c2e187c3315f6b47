"""Signing in and out, and the checks that stand before the other routes."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from claimseal.console.access import is_from_our_page
from claimseal.console.site import Problem, TheConsole, render

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

Next = Annotated[str, Query(alias="next")]

router = APIRouter(include_in_schema=False)


class NotSignedIn(Exception):
    pass


async def check_reader(request: Request, console: TheConsole) -> None:
    if not (console.access.anyone_reads or console.access.person(request)):
        raise NotSignedIn


async def check_form(request: Request, csrf: Annotated[str, Form()] = "") -> None:
    if not is_from_our_page(request, csrf):
        detail = "It did not come from a page of this console, or your session has ended. Nothing was changed."
        raise Problem(403, "The form was refused", f"{detail} Load the page again.")


@router.get("/sign-in")
async def sign_in_page(request: Request, console: TheConsole, token: str = "", then: Next = "/") -> Response:
    """With several people, a link could sign one of them in as another. So only the printed link carries a token."""
    if token and console.access.by_link:
        return await sign_in(request, console, token, then)
    return render(request, "sign_in.html", then=then, wrong=False)


@router.post("/sign-in", dependencies=[Depends(check_form)])
async def sign_in(request: Request, console: TheConsole, token: Annotated[str, Form()], then: Next = "/") -> Response:
    pasted = token.rpartition("/sign-in?token=")[2]  # the whole link will do
    person = console.access.owner_of(pasted)
    if person is None:
        return render(request, "sign_in.html", 401, then=then, wrong=True)
    request.session.clear()
    request.session["person"] = person
    return RedirectResponse(then if _LOCAL_PATH.fullmatch(then) else "/", 303)


@router.post("/sign-out", dependencies=[Depends(check_form)])
async def sign_out(request: Request) -> Response:
    request.session.clear()
    return RedirectResponse("/", 303)
