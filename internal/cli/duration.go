package cli

import (
	"errors"
	"strings"
	"time"
)

// durationFlag reads 1.5s, 2m, or a bare number of seconds.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("write a duration such as 1.5s, 2m or a number of seconds")
	}
	*d = durationFlag(parsed)
	return nil
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // pflag shows no default for this
	}
	return time.Duration(*d).String()
}

func (*durationFlag) Type() string { return "duration" }
