from ranlsh_worker.cli import main

main()
