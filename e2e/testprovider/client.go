package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

var errExpired = errors.New("permission denied: the token has expired")

// client is a login to the cloud. It never renews its token, and reads each object only once.
type client struct {
	cloud cloud.Cloud
	login string
	token int
	// process tells this process from all others, which a pid that is used again would not.
	process string

	mu    sync.Mutex
	cache map[string]string
}

func logIn(ctx context.Context, endpoint, namedCredentials string) (*client, error) {
	c := &client{cloud: cloud.At(endpoint), process: rand.Text(), cache: map[string]string{}}
	var err error
	if c.login, err = findLogin(ctx, namedCredentials); err != nil {
		return nil, err
	}
	c.token, err = c.cloud.Token()
	return c, errors.Join(err, c.cloud.RecordLogin())
}

// findLogin tries the file that the provider block names, then TEST_LOGIN, then
// ~/.test/credentials, which holds a login or "credential_process = COMMAND".
func findLogin(ctx context.Context, namedCredentials string) (string, error) {
	if login := cmp.Or(namedCredentials, os.Getenv("TEST_LOGIN")); login != "" {
		return login, nil
	}
	login, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), ".test", "credentials"))
	if helper, ok := strings.CutPrefix(string(login), "credential_process = "); ok {
		login, err = exec.CommandContext(ctx, "/bin/sh", "-c", helper).Output()
	}
	return string(login), err
}

func (c *client) checkToken() error {
	valid, err := c.cloud.Token()
	if err == nil && c.token != valid {
		return errExpired
	}
	return err
}

func (c *client) read(name string) (string, error) {
	if err := c.checkToken(); err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	o := cloud.Object{Login: c.login, Name: name}
	value, cached := c.cache[name]
	if !cached {
		var err error
		if value, err = c.cloud.Get(o); err != nil {
			return "", err
		}
		c.cache[name] = value
	}
	return value, c.cloud.RecordAnswer(cloud.Answer{Object: o, Value: value, Process: c.process})
}

// write leaves the cache alone, as a provider may that expects to live for one walk.
func (c *client) write(name, value string) error {
	if err := c.checkToken(); err != nil {
		return err
	}
	o := cloud.Object{Login: c.login, Name: name}
	return errors.Join(c.cloud.RecordWrite(o, value), c.cloud.Set(o, value))
}
