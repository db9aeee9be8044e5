from fastbow.cli import main

main(prog_name="fastbow")
