"""What `traineta run` puts around a command, and takes away after it."""

import shutil

from traineta.monitor.command.execution import given_environment
from traineta.monitor.command.mailbox import Mailbox
from traineta.monitor.node_role import ROLE, NodeRole
from traineta.portable.guard import Guard


class Surroundings:
    """A mailbox, if one can be made, and this node's role in the job."""

    def __init__(self, role: NodeRole | None, attaches: bool, guard: Guard) -> None:
        self._role = role
        self.mailbox: Mailbox | None = None
        try:
            self.mailbox = Mailbox(attaches, role.folder if role else None)
        except OSError as error:
            guard.absorb(error, "make a folder for the command to report to")

    def environment(self) -> dict[str, str]:
        """The command's environment, with the variables that tell it of both."""
        environment = given_environment()
        if self.mailbox:
            environment |= self.mailbox.variables
        if self._role:
            environment[ROLE] = self._role.key
        return environment

    def clear_up(self) -> None:
        if self.mailbox:
            self.mailbox.remove()
        if self._role and self._role.leads:
            shutil.rmtree(self._role.folder, ignore_errors=True)
