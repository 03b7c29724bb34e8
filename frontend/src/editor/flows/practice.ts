import { get, request } from "../http";
import type { Page } from "../page";
import { type Score, showScore } from "../panels/score";
import { load, type Task } from "../task";
import { Flow } from "./flow";

/** Approved frames, traced afresh and scored. */
export class PracticeFlow extends Flow {
  constructor(
    page: Page,
    outboxName: string,
    private readonly study: string,
  ) {
    super(page, outboxName);
  }

  protected async first(): Promise<void> {
    const { status, body } = await request<Task>("POST", `/api/studies/${this.study}/practice/`);
    this.show(status === 204 ? undefined : await load(body));
  }

  protected async moveOn(): Promise<void> {
    if (this.saver?.hasSubmitted)
      await showScore(this.page, await get<Score>(`/api/tracings/${this.page.task!.id}/score/`));
    await this.first();
  }
}
