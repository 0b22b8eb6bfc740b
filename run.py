"""The benchmark's entry point: python run.py method=statevc sweep.lambda=0.5"""

from statevc_bench.cli import main

if __name__ == "__main__":
    main()
