"""`python -m traineta`"""

from traineta.cli.main import main

main()
