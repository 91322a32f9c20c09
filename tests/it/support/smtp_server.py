"""A real SMTP server for tests. Usage: smtp_server.py PORT PASSWORD, in a folder with its certificate."""

import ssl
import sys
import threading

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP, Envelope, Session


class Recipients(Mailbox):
    """Refuses mail for nobody@ for good, and says so on standard error."""

    async def handle_RCPT(
        self, _server: SMTP, _session: Session, envelope: Envelope, address: str, _options: list[str]
    ) -> str:
        if address.startswith("nobody@"):
            sys.stderr.write("refused a recipient\n")
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"


def main(port: int, password: bytes) -> None:
    def accepts(_mechanism: str, user: bytes, given: bytes) -> bool:
        return (user, given) == (b"bot", password)

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("server.pem", "server.key")
    Controller(
        Recipients("mail"),
        hostname="127.0.0.1",
        port=port,
        tls_context=tls,
        require_starttls=True,
        auth_required=True,
        auth_callback=accepts,
    ).start()
    threading.Event().wait()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2].encode())
