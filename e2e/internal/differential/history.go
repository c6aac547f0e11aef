package differential

import (
	"slices"

	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

// history holds, for each provider block, what the cloud held at each command
// since the last write under that block. A shared process may have cached any of it.
type history map[block][]map[cloud.Object]string

func (h history) add(objects map[cloud.Object]string) {
	for _, b := range blocks {
		h[b] = append(h[b], objects)
	}
}

func (h history) forget(b block) { delete(h, b) }

// allowed returns the older values among a reading command's answers that the
// manual allows. That the managed object is gone is never among them.
func (h history) allowed(b block, managed string, answers []cloud.Answer, present map[cloud.Object]string) map[cloud.Object]string {
	older := map[cloud.Object]string{}
	for _, a := range answers {
		delete(older, a.Object) // if a read was made again, the last answer counts
		gone := a.Name == managed && a.Value == cloud.Absent
		held := slices.ContainsFunc(h[b], func(objects map[cloud.Object]string) bool { return objects[a.Object] == a.Value })
		if a.Value != present[a.Object] && held && !gone {
			older[a.Object] = a.Value
		}
	}
	return older
}
