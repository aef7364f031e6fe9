from deltarule.cli import main

main()
