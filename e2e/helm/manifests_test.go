package helm

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"parallax/e2e/harness"
	"parallax/internal/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	namespace = "messaging"
	// least is the values that have no default.
	least = `{region: us-west, image: {repository: parallax, tag: "1.0"}, consul: {address: "$(HOST_IP):8500"}}`
)

var roles = []string{"broker", "bookie", "gateway"}

type labels map[string]string

func (l labels) selects(pod labels) bool {
	for key, value := range l {
		if pod[key] != value {
			return false
		}
	}
	return len(l) > 0
}

// object has the fields of every kind that the tests read.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Selector yaml.Node

		Replicas       int
		ServiceName    string `yaml:"serviceName"`
		Template       podTemplate
		Claims         []claim `yaml:"volumeClaimTemplates"`
		MaxUnavailable *int    `yaml:"maxUnavailable"`

		ClusterIP    string `yaml:"clusterIP"`
		NamesUnready bool   `yaml:"publishNotReadyAddresses"`
		Ports        []servicePort
	}
}

type claim struct{ Metadata struct{ Name string } }

type servicePort struct {
	Port       int
	NodePort   int    `yaml:"nodePort"`
	TargetPort string `yaml:"targetPort"`
}

type podTemplate struct {
	Metadata struct{ Labels, Annotations labels }
	Spec     struct {
		ServiceLinks *bool `yaml:"enableServiceLinks"`
		Grace        int   `yaml:"terminationGracePeriodSeconds"`
		Containers   []container
		Volumes      []volume
	}
}

type volume struct {
	Name   string
	Secret struct {
		Name  string `yaml:"secretName"`
		Items []struct{ Key, Path string }
	}
}

type container struct {
	Image   string
	Command []string
	Env     []variable
	Ports   []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Mounts    []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type variable struct {
	Name, Value string
	From        struct {
		Field struct {
			Path string `yaml:"fieldPath"`
		} `yaml:"fieldRef"`
		Resource struct{ Resource string }  `yaml:"resourceFieldRef"`
		Secret   struct{ Name, Key string } `yaml:"secretKeyRef"`
	} `yaml:"valueFrom"`
}

type probe struct {
	Get struct{ Path, Port, Scheme string } `yaml:"httpGet"`
}

func (o object) container() container { return o.Spec.Template.Spec.Containers[0] }

func (o object) selector(t *testing.T) (l labels) {
	if o.Kind == "Service" {
		require.NoError(t, o.Spec.Selector.Decode(&l))
		return l
	}
	var s struct {
		Labels labels `yaml:"matchLabels"`
	}
	require.NoError(t, o.Spec.Selector.Decode(&s))
	return s.Labels
}

func (c container) port(name string) int {
	for _, p := range c.Ports {
		if p.Name == name {
			return p.Port
		}
	}
	return 0
}

// release is what one rendering gives.
type release []object

func (r release) all(kinds ...string) release {
	return slices.DeleteFunc(slices.Clone(r), func(o object) bool { return !slices.Contains(kinds, o.Kind) })
}

func (r release) workloads() release { return r.all("StatefulSet", "Deployment") }

// of returns the one object that is named after the role.
func (r release) of(t *testing.T, role string) object {
	found := slices.DeleteFunc(slices.Clone(r), func(o object) bool { return !strings.HasSuffix(o.Metadata.Name, "-"+role) })
	require.Len(t, found, 1)
	return found[0]
}

func inCheckout(t *testing.T, path string) string {
	root, err := tools.Checkout()
	require.NoError(t, err)
	return filepath.Join(root, path)
}

// helm runs a command on the chart, with each of values as a file. It has no cluster to find.
func helm(t *testing.T, command []string, values ...string) harness.Result {
	t.Helper()
	program, err := tools.Find("helm")
	require.NoError(t, err)
	args := append(slices.Clone(command), inCheckout(t, "deploy/helm"), "--namespace", namespace, "--kube-version", "1.27.0")
	for _, text := range values {
		file := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		args = append(args, "--values", file)
	}
	return harness.Start(t, harness.Command{Program: program, Args: args, Env: harness.Settings{"KUBECONFIG": os.DevNull, "HOME": t.TempDir()}}).Wait()
}

func render(t *testing.T, name string, values ...string) (r release) {
	t.Helper()
	result := helm(t, []string{"template", name}, append([]string{least}, values...)...)
	require.Zero(t, result.Code, result.Stderr)
	for documents := yaml.NewDecoder(strings.NewReader(result.Stdout)); ; {
		var o object
		err := documents.Decode(&o)
		if errors.Is(err, io.EOF) {
			return r
		}
		require.NoError(t, err)
		r = append(r, o)
	}
}
