// Package cloud is the service that the test provider logs in to. It is a
// directory, so that a test can look into it and change it from outside.
package cloud

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Absent is the value of an object that does not exist.
const Absent = "absent"

// scheme keeps the endpoint from looking like the name of an identity file.
const scheme = "cloud://"

// Cloud is the directory that holds the service's data.
type Cloud string

// At returns the cloud that an endpoint names.
func At(endpoint string) Cloud { return Cloud(strings.TrimPrefix(endpoint, scheme)) }

// Endpoint returns the value for the provider block.
func (c Cloud) Endpoint() string { return scheme + string(c) }

// Object names an object. Each login has objects of its own.
type Object struct{ Login, Name string }

// Get returns an object's value, or Absent.
func (c Cloud) Get(o Object) (string, error) {
	value, err := os.ReadFile(c.fileOf(o))
	if errors.Is(err, fs.ErrNotExist) {
		return Absent, nil
	}
	return string(value), err
}

// Set gives an object a value. Absent deletes it.
func (c Cloud) Set(o Object, value string) error {
	if value == Absent {
		return os.RemoveAll(c.fileOf(o))
	}
	return os.WriteFile(c.fileOf(o), []byte(value), 0o644)
}

// Token returns a token that is good until the next ExpireTokens.
func (c Cloud) Token() (int, error) {
	expiries, err := c.lines("expiries")
	return len(expiries), err
}

// ExpireTokens ends all tokens that have been handed out.
func (c Cloud) ExpireTokens() error { return c.addLine("expiries", "expired") }

// RecordLogin notes that a provider has been configured.
func (c Cloud) RecordLogin() error { return c.addLine("logins", "login") }

// TakeLogins returns how many there have been since the last call.
func (c Cloud) TakeLogins() (int, error) {
	logins, err := c.lines("logins")
	return len(logins), errors.Join(err, os.RemoveAll(c.file("logins")))
}

// RecordWrite notes who made a write.
func (c Cloud) RecordWrite(o Object, value string) error {
	return c.addLine("writes", fmt.Sprintf("%s set %s to %s", o.Login, o.Name, value))
}

// Writes returns the provider's writes, in order.
func (c Cloud) Writes() ([]string, error) { return c.lines("writes") }

// Answer is what one provider process said that an object's value was.
type Answer struct {
	Object
	Value, Process string
}

// RecordAnswer notes a read, whether or not it came from the provider's cache.
func (c Cloud) RecordAnswer(a Answer) error {
	return c.addLine("answers", strings.Join([]string{a.Login, a.Name, a.Value, a.Process}, " "))
}

// TakeAnswers returns the answers since the last call, in order.
func (c Cloud) TakeAnswers() ([]Answer, error) {
	lines, err := c.lines("answers")
	if err != nil {
		return nil, err
	}
	answers := make([]Answer, len(lines))
	for i, line := range lines {
		a := &answers[i]
		if _, err := fmt.Sscan(line, &a.Login, &a.Name, &a.Value, &a.Process); err != nil {
			return nil, fmt.Errorf("answer %q: %w", line, err)
		}
	}
	return answers, os.RemoveAll(c.file("answers"))
}

func (c Cloud) file(name string) string { return filepath.Join(string(c), name) }
func (c Cloud) fileOf(o Object) string  { return c.file(o.Login + "." + o.Name) }

func (c Cloud) addLine(name, line string) error {
	file, err := os.OpenFile(c.file(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}

func (c Cloud) lines(name string) ([]string, error) {
	text, err := os.ReadFile(c.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}
