from tosavec.cli.main import main

main(prog_name="tosavec")
