from traineta.cli.main import main

main()
