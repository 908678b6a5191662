package kinds

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Related is a kind on whose objects a rule's verdicts depend.
type Related struct{ APIVersion, Kind string }

// builtInActivity are the kinds that since.activity knows by name alone. The chart has the same list.
var builtInActivity = []Related{
	{"apps/v1", "ReplicaSet"}, {"apps/v1", "ControllerRevision"}, {"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"apps/v1", "DaemonSet"},
	{"batch/v1", "Job"}, {"batch/v1", "CronJob"}, {"networking.k8s.io/v1", "Ingress"},
	{"v1", "Pod"}, {"v1", "ConfigMap"}, {"v1", "Secret"}, {"v1", "Service"}, {"v1", "PersistentVolumeClaim"},
}

var kindVersionGroup = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9]*)\.(v\d+(?:(?:alpha|beta)\d+)?)\.([a-z0-9][a-z0-9.-]*)$`)

func (k *Related) UnmarshalText(text []byte) error {
	if parts := kindVersionGroup.FindStringSubmatch(string(text)); parts != nil {
		*k = Related{parts[3] + "/" + parts[2], parts[1]}
		return nil
	}
	var names []string
	for _, known := range builtInActivity {
		if names = append(names, known.Kind); strings.EqualFold(known.Kind, string(text)) {
			*k = known
			return nil
		}
	}
	return errors.New("write one of " + strings.Join(names, ", ") + "; or KIND.VERSION.GROUP, as in Rollout.v1alpha1.argoproj.io")
}

// String is the kind as since.activity takes it.
func (k Related) String() string {
	if group, version, grouped := strings.Cut(k.APIVersion, "/"); grouped && !slices.Contains(builtInActivity, k) {
		return k.Kind + "." + version + "." + group
	}
	return k.Kind
}
