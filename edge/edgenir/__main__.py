from edgenir.cli.main import main

main(prog_name="edgenir")
