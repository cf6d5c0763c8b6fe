// The benchmark's controller in controller-runtime, laid out as a Kubebuilder project would have it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// The same as PLAIN_CHILDREN in bench/widget.ts.
const plainChildren = 5

type reconciler struct {
	client.Client
	plain bool
}

func (r reconciler) writeChild(ctx context.Context, widget *Widget, name string, data map[string]string) error {
	configMap := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, &configMap, func() error {
		configMap.Data = data
		return ctrl.SetControllerReference(widget, &configMap, r.Scheme())
	})
	return err
}

func (r reconciler) writeChildren(ctx context.Context, widget *Widget) error {
	if !r.plain {
		return r.writeChild(ctx, widget, widget.Name, map[string]string{"text": widget.Spec.Text})
	}
	// From the manager's cache, as every read is by default.
	var secret corev1.Secret
	if err := r.Get(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: "account"}, &secret); err != nil {
		return err
	}
	for i := range plainChildren {
		data := map[string]string{"text": widget.Spec.Text, "user": string(secret.Data["user"])}
		if err := r.writeChild(ctx, widget, fmt.Sprintf("%s-%d", widget.Name, i), data); err != nil {
			return err
		}
	}
	return nil
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.writeChildren(ctx, &widget); err != nil {
		return ctrl.Result{}, err
	}

	if widget.Status.ObservedGeneration == widget.Generation {
		return ctrl.Result{}, nil
	}
	widget.Status.ObservedGeneration = widget.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &widget)
}

func run(namespace string, workers int, ownsPods, plain bool) error {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	addWidgets(scheme)

	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS = -1 // No client-side rate limit.

	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics: metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	builder := ctrl.NewControllerManagedBy(manager).For(&Widget{}).Owns(&corev1.ConfigMap{})
	if ownsPods {
		builder = builder.Owns(&corev1.Pod{})
	}
	if err := builder.
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconciler{manager.GetClient(), plain}); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	namespace := flag.String("namespace", "default", "the namespace to watch")
	workers := flag.Int("workers", 1, "reconciles at a time")
	ownsPods := flag.Bool("owns-pods", false, "watch Pods too")
	plain := flag.Bool("plain", false, "read a Secret and write five children")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*namespace, *workers, *ownsPods, *plain); err != nil {
		ctrl.Log.Error(err, "the manager stopped")
		os.Exit(1)
	}
}
