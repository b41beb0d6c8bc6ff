from marlrobust_bench.cli.main import main

main()
