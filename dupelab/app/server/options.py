"""The Streamlit options that hold however the app is started."""

from collections.abc import Mapping

from streamlit import config

PRIVACY = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "logger.hideWelcomeMessage": True,
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.showEmailPrompt": False,
}

# A full garbage collection after every label would hold up all reviewers.
SPEED = {"runner.postScriptGC": False}

# The default fonts are served by Streamlit itself.
THEME = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.5rem",
    "theme.headingFontSizes": ["1.9rem", "1.4rem", "1.15rem"],
    "theme.headingFontWeights": [650, 600, 600],
    "theme.paddingTop": "1rem",
    "theme.showWidgetBorder": True,
    "theme.light.primaryColor": "#3457d5",
    "theme.light.backgroundColor": "#ffffff",
    "theme.light.secondaryBackgroundColor": "#f4f6f9",
    "theme.light.textColor": "#1b2230",
    "theme.light.borderColor": "#dce1ea",
    "theme.dark.primaryColor": "#5b7cf0",
    "theme.dark.backgroundColor": "#11151c",
    "theme.dark.secondaryBackgroundColor": "#1a202b",
    "theme.dark.textColor": "#e3e8f0",
    "theme.dark.borderColor": "#303948",
}


def pin_options(options: Mapping[str, object]) -> None:
    """Set Streamlit options now, and again whenever an edited config file resets them."""

    def apply() -> None:
        for name, value in options.items():
            config.set_option(name, value)

    apply()
    config.on_config_parsed(apply, force_connect=True)
