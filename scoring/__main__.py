from scoring.cli.main import main

main()
