"""The chats whose webhooks people paste. Each takes a format of its own, which Apprise knows."""

import re

# Matches a URL of each service. None of them would show our own JSON as a message.
_SERVICES = {
    "Discord": r"([\w-]+\.)?discord(app)?\.com/",
    "Google Chat": r"chat\.googleapis\.com/",
    "ntfy": r"ntfy\.sh(/|$)",
    "Slack": r"hooks\.slack(-gov)?\.com/",
    "Teams": r"""
        ([\w.-]+\.webhook|outlook)\.office(365)?\.com/
        | [\w.-]+\.(logic\.azure|powerplatform|appsplatform)\.[^?]+/triggers/manual/
    """,
}
# Matches the webhooks of Discord's other builds and API versions, such as
# "https://ptb.discord.com/api/v10/webhooks/123/abc".
_DISCORD_WEBHOOK = re.compile(
    r"""
    https://([\w-]+\.)?discord(app)?\.com/api(/v\d+)?/webhooks/
    (?P<webhook>\d+/[\w-]+) (/slack)? /? (?P<query>\?.*)?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def service_of(url: str) -> str | None:
    """The name of the chat that a pasted URL belongs to, or None for any other URL."""
    for name, pattern in _SERVICES.items():
        if re.match(rf"https?://({pattern})", url, re.VERBOSE | re.IGNORECASE):
            return name
    return None


def in_apprises_spelling(url: str) -> str:
    """The same URL as Apprise knows it."""
    discord = _DISCORD_WEBHOOK.fullmatch(url)
    if not discord:
        return url
    query = (discord["query"] or "").replace("thread_id=", "thread=")
    return f"https://discord.com/api/webhooks/{discord['webhook']}{query}"
