# A script for tests/helpers/replay with 100,000 distinct stacks, 12 frames deep, in 100 seconds.
BEGIN {
    printf "kernel"
    for (i = 0; i < 5000; i++)
        printf " function_%d", i
    print ""
    for (i = 0; i < 100000; i++) {
        printf "sample 1"
        for (level = 0; level < 12; level++)
            printf " function_%d", (int(i / 3 ^ level) * 7 + level * 401) % 5000
        print i % 1000 == 999 ? "\nwait 1000" : ""
    }
}
