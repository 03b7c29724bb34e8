from typing import Any

from django.core.management import CommandParser

from annotate.accounts import services
from annotate.accounts.models import User
from annotate.runtime.command import ProductCommand, Result
from mlcore.errors import Refusal


class Command(ProductCommand):
    help = "Print a link that sets a new password, and remove the account's second factor."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?", help="By default, the first admin.")

    def run(self, **options: Any) -> Result:
        name = options["username"]
        users = User.objects.filter(username__iexact=name) if name else User.objects.filter(is_superuser=True)
        if not (user := users.order_by("pk").first()):
            raise Refusal(
                f'Nobody is called "{name}".' if name else "There is no admin yet. `up` prints a link for one."
            )
        return {"username": user.username, "path": services.recover(user)}

    def describe(self, result: Result) -> str:
        return f"To set a password for {result['username']}, open this path at Lithotrace's address:\n{result['path']}"
