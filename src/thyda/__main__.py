from thyda.cli import main

main()
