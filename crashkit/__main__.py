from crashkit.cli import main

main()
