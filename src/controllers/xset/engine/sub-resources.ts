import { type KubeObject, matchesSelector, ownerReference } from "../../../index.ts";
import type { Attachment, Bare, SubResourceAdapter } from "./adapter.ts";
import { hasLabel, labelOf, parseId } from "./labels.ts";
import type { Member } from "./member.ts";
import { adopt, ownedBy } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import type { Revisions } from "./revisions.ts";
import { Template } from "./template.ts";
import { inWaves } from "./waves.ts";

/** The objects of one kind that a set keeps for its instance IDs. */
export class SubResources {
  readonly adapter: SubResourceAdapter;
  readonly #pass: Pass;
  readonly #templates: Map<string, Template>;
  readonly #byId: Map<number | undefined, KubeObject[]>;
  #lastLook: Promise<void> | undefined;

  /** Lists them, after adopting those that an earlier set retained. */
  static async load(pass: Pass, adapter: SubResourceAdapter, revisions: Revisions): Promise<SubResources> {
    const { client, set } = pass;
    const [owned, retained] = await Promise.all([client.list(adapter.kind, ownedBy(set)), listRetained(pass, adapter)]);
    const subResources = new SubResources(pass, adapter, owned, revisions);
    await subResources.#adopt(retained);
    return subResources;
  }

  private constructor(pass: Pass, adapter: SubResourceAdapter, objects: KubeObject[], { history }: Revisions) {
    this.adapter = adapter;
    this.#pass = pass;
    const earlier = history.flatMap(({ data }) => adapter.meaning?.inRevision(data) ?? []);
    const templates = adapter.templates(pass.set).map((text) => new Template(text, earlier, adapter.meaning));
    this.#templates = new Map(templates.map((template) => [template.name, template]));
    this.#byId = Map.groupBy(
      objects.filter(({ metadata }) => !metadata.deletionTimestamp),
      (object) => parseId(labelOf(object, pass.labels.instanceId)),
    );
  }

  of(id: number | undefined): KubeObject[] {
    return id === undefined ? [] : (this.#byId.get(id) ?? []);
  }

  /** Finds or creates the ID's object for each of the set's present templates, and attaches them to a new target. */
  async provide(target: Bare, id: number): Promise<void> {
    const attachments: Attachment[] = [];
    for (const template of this.#templates.values()) {
      if (!this.#usable(id, template)) await this.#adoptUnseen();
      const object = (await this.#reusable(id, template)) ?? (await this.#create(id, template));
      attachments.push({ template: template.name, name: object.metadata.name });
    }
    this.adapter.attach(target, attachments);
  }

  /** Whether a target is attached to something other than what the templates now describe. */
  changed({ id, target }: Member): boolean {
    return this.adapter.attachments(target).some(({ template, name }) => {
      const object = this.of(id).find(({ metadata }) => metadata.name === name);
      const wanted = this.#templates.get(template);
      if (!object) return wanted !== undefined;
      return wanted ? wanted.judge(this.#hashOn(object)) === "outdated" : this.#hashOn(object) !== undefined;
    });
  }

  /** The objects that go with a target when it moves to a new revision. */
  recreatedOnUpdate({ id }: Member): KubeObject[] {
    return this.adapter.recreateOnUpdate(this.#pass.set) ? this.of(id) : [];
  }

  /** A target's stale objects that nothing needs any more. */
  unused({ id, target }: Member): KubeObject[] {
    return this.of(id).filter((object) => {
      const name = this.#templateNameOf(object);
      if (name === undefined) return false;
      const template = this.#templates.get(name);
      if (!template) {
        return !this.adapter.attachments(target).some(({ name, inUse }) => inUse && name === object.metadata.name);
      }
      if (template.judge(this.#hashOn(object)) !== "outdated") return false;
      return this.#usable(id, template) && !this.adapter.retainWhenScaled(this.#pass.set);
    });
  }

  /** A sentence for each object that is kept although it may not be what its template asks for. */
  doubts(): string[] {
    return [...this.#byId.values()].flat().flatMap((object) => {
      const what = `${this.adapter.kind.kind} ${object.metadata.name}`;
      const name = this.#templateNameOf(object);
      if (name === undefined) return `${what} is kept, as it lacks the label ${this.#pass.labels.templateName}`;
      const template = this.#templates.get(name);
      const verdict = template?.judge(this.#hashOn(object));
      if (!template || verdict === "outdated") return [];
      if (verdict === "unknown") {
        const label = `${this.#pass.labels.templateHash}=${template.hash}`;
        return `${what} is kept, as no revision shows what it was made from: label it ${label} or delete it`;
      }
      const lacking = this.adapter.meaning?.lacking(object, template.text) ?? [];
      return lacking.length > 0 ? `${what} is kept, but differs from its template in ${lacking.join(", ")}` : [];
    });
  }

  async delete(objects: readonly KubeObject[]): Promise<void> {
    for (const object of objects) {
      await this.#pass.client.delete(this.adapter.kind, object);
      const id = parseId(labelOf(object, this.#pass.labels.instanceId));
      this.#byId.set(
        id,
        this.of(id).filter((other) => other !== object),
      );
    }
  }

  #adopt(retained: readonly KubeObject[]): Promise<void> {
    const { client, labels, set } = this.#pass;
    return inWaves(this.#pass, retained, async (object) => {
      const copy = structuredClone(object);
      adopt(copy, set);
      const adopted = await client.update(copy);
      const id = parseId(labelOf(adopted, labels.instanceId));
      this.#byId.set(id, [...(this.#byId.get(id) ?? []), adopted]);
    });
  }

  /**
   * Asks the API server, once in a pass, for retained objects that the cache still shows as the earlier set's. A target
   * that was given a new object instead would start without its data.
   */
  #adoptUnseen(): Promise<void> {
    this.#lastLook ??= listRetained(this.#pass, this.adapter, { live: true }).then((found) => this.#adopt(found));
    return this.#lastLook;
  }

  #hashOn(object: KubeObject): string | undefined {
    return labelOf(object, this.#pass.labels.templateHash);
  }

  /** Older versions of kuperator set no label for it, and left it only in the object's name. */
  #templateNameOf(object: KubeObject): string | undefined {
    const { labels, set } = this.#pass;
    const isItsPrefix = (name: string) => object.metadata.generateName === `${set.metadata.name}-${name}-`;
    return labelOf(object, labels.templateName) ?? this.#templates.keys().find(isItsPrefix);
  }

  #usable(id: number | undefined, template: Template): KubeObject | undefined {
    const objects = this.of(id).filter((object) => this.#templateNameOf(object) === template.name);
    return template.choose(objects, (object) => this.#hashOn(object));
  }

  /** Asks the API server, as the remover may just have deleted the object, and a target attached to it would not start. */
  async #reusable(id: number, template: Template): Promise<KubeObject | undefined> {
    const cached = this.#usable(id, template);
    const object = cached && (await this.#pass.client.get(this.adapter.kind, cached, { live: true }));
    return object?.metadata.deletionTimestamp ? undefined : object;
  }

  #create(id: number, { name, text, hash }: Template): Promise<KubeObject> {
    const { client, labels, set, spec } = this.#pass;
    const object = structuredClone(text);
    object.metadata = {
      ...object.metadata,
      name: undefined,
      generateName: `${set.metadata.name}-${name}-`,
      namespace: set.metadata.namespace,
      ownerReferences: [ownerReference(set)],
      labels: {
        ...object.metadata.labels,
        ...spec.selector.matchLabels,
        [labels.control]: "true",
        [labels.instanceId]: String(id),
        [labels.templateName]: name,
        [labels.templateHash]: hash,
      },
    };
    this.adapter.beforeCreate?.(object, set);
    return client.create(this.adapter.kind, object);
  }
}

async function listRetained(
  { client, labels, spec }: Pass,
  { kind }: SubResourceAdapter,
  { live = false } = {},
): Promise<KubeObject[]> {
  const { matchLabels = {} } = spec.selector;
  if (Object.keys(matchLabels).length === 0) return [];
  const found = await client.list(kind, {
    labels: { matchLabels: { ...matchLabels, [labels.control]: "true" } },
    live,
  });
  return found.filter(
    (object) =>
      !object.metadata.ownerReferences?.length &&
      !object.metadata.deletionTimestamp &&
      matchesSelector(spec.selector, object.metadata.labels) &&
      hasLabel(object, labels.instanceId) &&
      hasLabel(object, labels.templateHash) &&
      !hasLabel(object, labels.orphaned),
  );
}
