package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/safefile"
)

// Version returns a CLI's version, such as "1.5.7", or "". It runs each program file only once.
func Version(path string, disk *cache.Cache) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	key := cache.LocalKey(fmt.Append(nil, "version ", safefile.StampOf(info)))
	if version, ok := disk.Get(key); ok {
		return string(version)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version", "-json")
	cmd.Dir, cmd.Env = "/", []string{"CHECKPOINT_DISABLE=1", "HOME=/", "TF_CLI_CONFIG_FILE=" + os.DevNull}
	var answer struct {
		Version string `json:"terraform_version"`
	}
	if output, err := cmd.Output(); err != nil || json.Unmarshal(output, &answer) != nil {
		return ""
	}
	disk.Put(key, []byte(answer.Version))
	return answer.Version
}
