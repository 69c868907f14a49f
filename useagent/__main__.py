from useagent.cli import main

main()
