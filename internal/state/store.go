package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	stateName   = "tidemark-state"
	shardPrefix = stateName + "-shard-"
	// maxConflicts is how often an update starts again because someone else was quicker.
	maxConflicts = 10
)

func Name(shard int) string {
	if shard == 0 {
		return stateName
	}
	return shardPrefix + strconv.Itoa(shard)
}

type Store struct {
	Client    *kube.Client
	Namespace string
	Shard     int
}

func (s Store) key() kube.Key { return kube.Key{Namespace: s.Namespace, Name: Name(s.Shard)} }

func (s Store) String() string { return s.key().String() }

func (s Store) Shards(ctx context.Context) (shards []int, err error) {
	err = s.Client.Each(ctx, kinds.ConfigMaps, kube.Query{Namespace: s.Namespace}, func(o *kube.Object) {
		if shard, _ := strconv.Atoi(strings.TrimPrefix(o.Name, shardPrefix)); Name(shard) == o.Name {
			shards = append(shards, shard)
		}
	})
	return shards, err
}

// Read returns an empty State if there is no ConfigMap.
func (s Store) Read(ctx context.Context) (*State, error) {
	_, state, err := s.read(ctx)
	return state, err
}

// read returns a ConfigMap without a resourceVersion if there is none.
func (s Store) read(ctx context.Context) (*corev1.ConfigMap, *State, error) {
	object, err := s.Client.Get(ctx, kinds.ConfigMaps, s.key())
	if kube.IsGone(err, kinds.ConfigMaps, s.key().Name) || kube.IsGone(err, kube.Namespaces, s.Namespace) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.key().Name}}, &State{}, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the state in ConfigMap %s: %w", s, err)
	}
	return s.parse(object)
}

func (s Store) parse(object *kube.Object) (_ *corev1.ConfigMap, state *State, err error) {
	stored := &corev1.ConfigMap{}
	if err = object.Decode(stored); err == nil {
		state, err = parseState(stored.Data)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the state in ConfigMap %s is %w, so nothing is deleted: %w; mend it, or start anew with `kubectl delete configmap %s -n %s`",
			s, errDamaged, err, s.key().Name, s.Namespace)
	}
	return stored, state, nil
}

// Update applies change to the stored State, and writes the result if it differs. It never writes over a damaged one.
func (s Store) Update(ctx context.Context, change func(*State) error) error {
	return s.update(ctx, &State{}, change)
}

// update starts from initial if there is no ConfigMap.
func (s Store) update(ctx context.Context, initial *State, change func(*State) error) error {
	for attempt := 1; ; attempt++ {
		stored, state, err := s.read(ctx)
		if err != nil {
			return err
		}
		before := state.clone().over(stored.Data)
		if stored.ResourceVersion == "" {
			state = initial
		}
		state = state.clone()
		if err := change(state); err != nil {
			return err
		}
		if stored.Data = state.over(stored.Data); maps.Equal(stored.Data, before) {
			return nil
		}
		stored.TypeMeta = metav1.TypeMeta{APIVersion: kinds.ConfigMaps.APIVersion(), Kind: kinds.ConfigMaps.Kind}
		err = s.Client.Put(ctx, kinds.ConfigMaps, stored, nil)
		if err == nil {
			return nil
		}
		if overtaken := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err); !overtaken || attempt == maxConflicts {
			return fmt.Errorf("cannot write the state in ConfigMap %s: %w", s, err)
		}
	}
}

var errDamaged = errors.New("damaged")
