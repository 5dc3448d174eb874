// The explorer: the page with the server as its source, and the tools that edit the domains.
import { openPage, readData } from "parcella/controls";
import { listenToEditor } from "parcella/editor";
import { markGuided } from "parcella/pens";
import { source } from "parcella/served";
import { Session } from "parcella/session";
import { addTiles } from "parcella/tiles";
import { listenToTools } from "parcella/tools";

const data = readData();

await openPage(data, source, async (page) => {
  const session = new Session(page, data.result);
  if (data.tiles) addTiles(page.view, data.tiles);
  markGuided(page, session);
  await session.show(data.result);
  session.reportState();
  listenToEditor(page, session);
  listenToTools(page, session);
});
