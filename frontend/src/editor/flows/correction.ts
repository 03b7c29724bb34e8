import { post } from "../http";
import type { Page } from "../page";
import { load, type Task, type Verdict } from "../task";
import { Flow } from "./flow";

/** A reviewer mends a submitted tracing, as their own revision, and approves it. */
export class CorrectionFlow extends Flow {
  constructor(
    page: Page,
    outboxName: string,
    private readonly tracing: number,
    private readonly wayOut: string,
  ) {
    super(page, outboxName);
  }

  override get finishing(): string {
    return this.page.isOpen ? "Approve" : "Back to review";
  }

  override async finish(verdict: Verdict): Promise<void> {
    const { id, outcome, unusable_reason } = this.page.task!.revision!;
    const isUnedited = !this.hasUnsent && this.saver!.base === id;
    const isUnchanged = isUnedited && verdict.outcome === outcome && verdict.unusable_reason === unusable_reason;
    if (!isUnchanged || !this.page.isOpen) return super.finish(verdict);
    await post(`${this.address(this.tracing)}approve/`, { revision: id });
    await this.moveOn();
  }

  override async skip(): Promise<void> {
    await this.save();
    await this.moveOn();
  }

  protected override address(tracing: number): string {
    return `${super.address(tracing)}correction/`;
  }

  protected override read(tracing: number): Promise<Task> {
    return post(this.address(tracing));
  }

  protected async first(): Promise<void> {
    this.show(await load(await this.read(this.tracing)));
  }

  protected async moveOn(): Promise<void> {
    location.assign(this.wayOut);
  }
}
