package engine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// cronExpr is the wall-clock times that an expression names. Each field has a bit for each of its values.
type cronExpr struct {
	cron.SpecSchedule
	beforeLast uint64 // the days of the month that count from its end, where L is bit 0
	// ambiguity says why other crons would run it at other times.
	ambiguity error
}

// anyValue is the library's bit for a field that is * or ?.
const anyValue = 1 << 63

// The places of the fields.
const (
	secondField = iota
	minuteField
	hourField
	dayField
	monthField
	weekdayField
)

var cronFields = [...]struct {
	name, forms string
	count       int
}{
	{"second", "0 to 59", 60},
	{"minute", "0 to 59", 60},
	{"hour", "0 to 23", 24},
	{"day of the month", "1 to 31, L for the last or L-1 for the one before", 31},
	{"month", "1 to 12 or JAN to DEC", 12},
	{"day of the week", "MON to SUN, or 0 to 7 where both ends are Sunday", 7},
}

var cronParser = cron.NewParser(
	cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// parseCron leaves to the library all that it can read. Its errors complete a sentence about the text.
func parseCron(text string) (c cronExpr, err error) {
	fields := strings.Fields(strings.ToLower(text))
	switch {
	case strings.Contains(text, "TZ=") || strings.Contains(text, "@every"):
		return c, errors.New("use Zone for a time zone, and Every for an interval")
	case len(fields) == 1 && strings.HasPrefix(fields[0], "@"):
		if c.SpecSchedule, err = parseFields(fields); err != nil {
			err = errors.New("the words are @yearly, @monthly, @weekly, @daily and @hourly")
		}
		return c, err
	case len(fields) == 5:
		fields = slices.Insert(fields, 0, "0")
		c.ambiguity = cronAmbiguity(fields, 5)
	case len(fields) == 6, len(fields) == 7 && fields[6] == "*": // Quartz's year
		fields, c.ambiguity = fields[:6], cronAmbiguity(fields[:6], len(fields))
	default:
		return c, errors.New("write the minute, hour, day of the month, month and day of the week, " +
			"with the second first if you need it, and no year")
	}
	typed := slices.Clone(fields)
	fields[dayField], c.beforeLast = cutLastDays(fields[dayField])
	fields[weekdayField] = withSundayAsZero(fields[weekdayField])
	for i, field := range cronFields { // one at a time, since the library's errors name none
		alone := slices.Repeat([]string{"*"}, len(cronFields))
		alone[i] = fields[i]
		if _, err := parseFields(alone); err != nil {
			return c, fmt.Errorf("the %s is %q; write %s, alone or in lists, rising ranges and steps",
				field.name, strings.ToUpper(typed[i]), field.forms)
		}
	}
	c.SpecSchedule, err = parseFields(fields)
	return c, err
}

func parseFields(fields []string) (cron.SpecSchedule, error) {
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if spec, ok := parsed.(*cron.SpecSchedule); ok {
		return *spec, err
	}
	return cron.SpecSchedule{}, err
}

var (
	lastDay  = regexp.MustCompile(`^l(?:-([12]?\d|30))?$`)
	toSunday = regexp.MustCompile(`^([1-6]|mon|tue|wed|thu|fri|sat)-(?:7|sun)(?:/([1-7]))?$|^(0|sun)-7(?:/([1-7]))?$`)
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
)

// cutLastDays empties the items L and L-n of a list, which the library then skips.
func cutLastDays(field string) (rest string, beforeLast uint64) {
	items := strings.Split(field, ",")
	for i, item := range items {
		if match := lastDay.FindStringSubmatch(item); match != nil {
			n, _ := strconv.Atoi(match[1])
			items[i], beforeLast = ",", beforeLast|1<<n
		}
	}
	return strings.Join(items, ","), beforeLast
}

// withSundayAsZero spells out the items that end the week with Sunday, such as 7 and FRI-SUN.
func withSundayAsZero(field string) string {
	var items []string
	for item := range strings.SplitSeq(field, ",") {
		match := toSunday.FindStringSubmatch(item)
		switch {
		case item == "7":
			items = append(items, "0")
		case match == nil:
			items = append(items, item)
		default:
			first, _ := strconv.Atoi(match[1])
			step, _ := strconv.Atoi(match[2] + match[4])
			for day := max(first, slices.Index(weekdays, match[1])); day <= 7; day += max(step, 1) {
				items = append(items, weekdays[day%7])
			}
		}
	}
	return strings.Join(items, ",")
}

var (
	numberedDay = regexp.MustCompile(`(^|[,-])\d`)
	cronStep    = regexp.MustCompile(`/(\d+)`)
)

// cronAmbiguity takes the six fields, and how many were typed.
func cronAmbiguity(fields []string, typed int) error {
	day, weekday := fields[dayField], fields[weekdayField]
	for i, field := range cronFields {
		if strings.Contains(fields[i], "?") && i != dayField && i != weekdayField {
			return fmt.Errorf("the %s is ?, which belongs only in a field of days; "+
				"six fields start with the second, and have no year", field.name)
		}
		for _, match := range cronStep.FindAllStringSubmatch(fields[i], -1) {
			if step, _ := strconv.Atoi(match[1]); step > field.count {
				return fmt.Errorf("the %s starts afresh before a step of %d ends; use Every for an interval",
					field.name, step)
			}
		}
	}
	switch {
	case (day == "?" || typed == 7) && numberedDay.MatchString(weekday):
		return errors.New("day 1 of the week is Sunday in Quartz, and Monday in other crons; " +
			"write the day's name, such as MON")
	case everyDay(day) || everyDay(weekday):
		return nil
	case typed > 5 || strings.Contains(day, "l") || day[0] == '*' || weekday[0] == '*':
		return errors.New("it limits both the day of the month and the day of the week, where some crons want " +
			"either and some both; make one of them *")
	default:
		return nil
	}
}

func everyDay(field string) bool { return slices.Contains([]string{"*", "?", "*/1"}, field) }

func hasBit(set uint64, n int) bool { return set&(1<<n) != 0 }

// everyHour reports whether the hours limit nothing.
func (c cronExpr) everyHour() bool {
	const all = 1<<24 - 1
	return c.Hour&all == all
}

// onDay wants either field of days to match where both are limited, as POSIX does.
func (c cronExpr) onDay(wall time.Time) bool {
	year, month, day := wall.Date()
	last := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	ofMonth, ofWeek := hasBit(c.Dom, day) || hasBit(c.beforeLast, last-day), hasBit(c.Dow, int(wall.Weekday()))
	if (c.Dom|c.Dow)&anyValue != 0 {
		return hasBit(c.Month, int(month)) && ofMonth && ofWeek
	}
	return hasBit(c.Month, int(month)) && (ofMonth || ofWeek)
}

// first returns the first time in [from, until) at which a clock with that offset from UTC shows
// one of the expression's, or else until. From is a whole second.
func (c cronExpr) first(from, until time.Time, offset time.Duration) time.Time {
	for wall := from.UTC().Add(offset); wall.Add(-offset).Before(until); {
		skip := time.Second
		switch hour, minute, second := wall.Clock(); {
		case !c.onDay(wall):
			skip = 24 * time.Hour
		case !hasBit(c.Hour, hour):
			skip = time.Hour
		case !hasBit(c.Minute, minute):
			skip = time.Minute
		case hasBit(c.Second, second):
			return wall.Add(-offset)
		}
		wall = wall.Truncate(skip).Add(skip)
	}
	return until
}
