from edgeage.cli import main

main(prog_name="edgeage")
