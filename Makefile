# ALL_SERVERS=1 fails when a database server is not installed, instead of skipping it.
# TEST, BENCH, CHAOS and UPGRADE pass flags on: make test TEST='-run Stop', make bench BENCH='-only drain/'.

.PHONY: dist test race lint bench browser chaos hosts versions drivers long fuzz

# SQLite's translated C is left out of the race detector, under which it is so slow that statements time out.
RACE = -race -gcflags=modernc.org/sqlite/lib=-race=false

# The whole suite runs on MySQL, PostgreSQL and SQLite, and then its core on MariaDB under the race detector.
# The engine comes first, so that the other packages run while its tests wait for leases.
SUITE = go test -count=1 -parallel=8 -timeout=30m
RACED = $(CORE)|Wrapped|MariaDB|DumpsStill|Batch|GroupsShare|GroupsConcurrency|BreakerCharges|BroadcastReaches|Signal|Child
test:
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) sh -c ' \
		ACKTABLE_TEST_MARIADB= $(SUITE) "$$@" ./engine ./... && \
		$(SUITE) $(RACE) -run "($(RACED))/(mariadb|v1_.*)/mariadb" "$$@" ./engine ./flow' - $(TEST)

# The whole suite on every server, under the race detector.
race:
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) $(SUITE) $(RACE) $(TEST) ./engine ./...

lint:
	go build ./...
	go vet ./...
	golangci-lint run
	for module in bench browser chaos drivers; do (cd $$module && go vet ./... && golangci-lint run) || exit; done

bench:
	cd bench && go run . $(BENCH)

browser:
	cd browser && $(if $(ALL_SERVERS),ACKTABLE_TEST_ALL=1) go test -count=1 -parallel=4

drivers:
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) -only postgres go test -C drivers -count=1

chaos:
	cd chaos && go test . && go run . $(CHAOS) && go run . -upgrade $(UPGRADE)

# The core of the engine's suite under each way that hosts set up their database and GORM.
HOSTS = legacy strict manual careful grants replica split
CORE = RandomOutcomes|MessageExists|TxCommits|RepeatsAre|Unique|OrderHoldsAcross|DeadLetterHolds|OrderCanBegin|CancelBefore|CancelInA|RetryNow|Rename|Retiring|BackfillGives|LatestMissed|Search|ErrorGroups|Retention|ExpiredMessagesUse|Text|InOneCommit|KeysCompare|KeysArePerQueue|CancelTx|ConcurrentReplacements|EditWhile|WaitingRepeats|AConfirm|StatsCount|EraseLeaves
hosts:
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) sh -c \
		'for host in $(HOSTS); do echo $$host; ACKTABLE_TEST_HOST=$$host go test -count=1 -parallel=8 -run "$(CORE)" ./engine || exit; done'

# The same on the oldest and newest servers, behind proxies and on other drivers: make versions ONLY='mattn postgres-13'.
versions:
	CORE='$(CORE)' .ci/versions $(ONLY)

# The tests that `make test` runs at a tenth of their size: 200,000 rows, and an outage of a minute.
LONG = ManySchedules|FallDueTogether|ThreeNodesPurge|DueRowsPass|WorkResumes|BreakerSparesAService|ComeForwardAtARisingPace|ProcessesThatHaveGone
long:
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) go test -count=1 -timeout=30m -run '$(LONG)' ./engine -long
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) -durable go test -count=1 -timeout=60m -parallel=1 -v -run 'UnderTraffic|AnyStatement' ./tables/sqldb -long
	go run ./internal/servers/run $(if $(ALL_SERVERS),-all) go test -count=1 -timeout=30m -run 'LoopOfSteps|ManyChildren' ./flow -long

fuzz:
	for target in $$(grep -r '^func Fuzz' --include='*_test.go' . | sed -E 's|/[^/]*:func (\w+).*|:\1|'); do \
		go test $${target%:*} -run '^$$' -fuzz "^$${target#*:}$$" -fuzztime 10s || exit; done

dist:
	.ci/dist $(TARGETS)
